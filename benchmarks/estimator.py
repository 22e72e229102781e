"""`glassnet.Classifier` beside `MLPClassifier`, at the same size, batch and epochs: `estimator.py MNIST`.

Both get float32 and Adam. The peer runs with whichever number of BLAS threads is faster for it. Times are
medians of `fit`, interleaved.
"""

import sys
import time
import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier
from threadpoolctl import threadpool_limits

import glassnet

warnings.simplefilter("ignore", ConvergenceWarning)
data = glassnet.load_data(sys.argv[1])
X, new = (split.inputs.reshape(len(split), -1) / np.float32(255) for split in (data.train, data.test))


def timed(estimator: object, count: int, threads: int | None = None) -> tuple[float, float]:
    with threadpool_limits(threads):
        started = time.perf_counter()
        estimator.fit(X[:count], data.train.labels[:count])
        return time.perf_counter() - started, estimator.score(new, data.test.labels)


print("| hidden units | examples x epochs | seconds | right | MLPClassifier | right | ratio |")
for hidden, count, epochs in (
    ((50, 50), 60_000, 3),
    ((100,), 60_000, 3),
    ((100,), 2000, 50),
    ((1024,), 20_000, 1),
):
    ours = glassnet.Classifier(hidden=hidden, epochs=epochs, batch_size=200, lr=3e-3)
    theirs = MLPClassifier(hidden, max_iter=epochs, batch_size=200, n_iter_no_change=epochs, random_state=0)
    timed(ours, 2000)  # compiles
    runs = [[timed(ours, count), timed(theirs, count), timed(theirs, count, 1)] for _ in range(3)]
    (seconds, right), *peers = np.median(runs, axis=0).tolist()
    peer_seconds, peer_right = min(peers)
    print(
        f"| {hidden} | {count:,} x {epochs} | {seconds:.2f} | {right:.1%} "
        f"| {peer_seconds:.2f} | {peer_right:.1%} | {peer_seconds / seconds:.1f}x |",
        flush=True,
    )
