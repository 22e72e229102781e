from pathlib import Path

import click

from glassnet.apps.cli import output
from glassnet.apps.cli.options import PATH, force_option, option
from glassnet.apps.cli.progress import progress_bar


@click.command()
@click.argument("folder", type=PATH)
@option("--out", "FILE", "Where to save the new reader.", required=True)
@option("--model", "FILE", "A reader to start from, in place of the shipped one.")
@option("--seed", "N", "Decides which pictures are set aside.", click.IntRange(min=0), default=0)
@force_option
def command(folder: Path, out: Path, model: Path | None, seed: int, force: bool) -> None:
    """Adapt the reader to your own writing.

    FOLDER holds pictures and a labels.csv of file,label; or a folder of pictures for each digit.
    """
    from glassnet.reader.training.teaching import teach

    output.check_free(out, force)
    with progress_bar() as bar:
        taught = teach(folder, model, seed=seed, progress=lambda now: bar("Teaching", now.step, now.total))
    taught.model.save(out)
    print(f"Learned from {taught.learned_from:,} pictures. On {taught.before.pictures:,} others, set aside:")
    for when, score in (("before", taught.before), ("after", taught.after)):
        print(
            f"  {when:6}  {score.right / score.pictures:6.1%} right  {score.sure / score.pictures:6.1%} sure"
            f"  {score.sure_and_wrong} sure but wrong"
        )
    if taught.after.right < taught.before.right:
        output.say("The new reader did worse on these. Check the labels, or add more pictures.")
    output.say(f"Wrote {out}. Use it with: glassnet read PICTURES --model {out}")
