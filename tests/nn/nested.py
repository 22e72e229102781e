"""Random networks that branch, for property tests."""

from hypothesis import strategies as st

from glassnet import nn


def nested_rows(depth=3, halvings=2, dropout=True):
    """Functions from a channel count to layers that keep the shape of a picture whose sides 4 divides."""
    plain = [nn.ReLU(), nn.GELU(), nn.Tanh(), nn.Sequential(), *[nn.Dropout(0.2)] * dropout]
    pieces = [
        st.sampled_from(plain).map(lambda layer: lambda n: [layer]),
        st.just(lambda n: [nn.Conv(n, 1)]),
        st.just(lambda n: [nn.Conv(n, 3, padding=1, bias=False), nn.BatchNorm()]),
    ]
    if depth:
        row, widths = nested_rows(depth - 1, halvings, dropout), st.sampled_from([2, 16, 19])
        pieces += [
            row.map(lambda a: lambda n: [nn.Sequential(*a(n))]),
            st.builds(_residual, row, row, st.booleans()),
            st.builds(_concat, st.lists(row, min_size=1, max_size=3)),
        ]
        if halvings:
            lower = nested_rows(depth - 1, halvings - 1, dropout)
            pieces.append(st.builds(_down_and_up, lower, widths, st.booleans()))
    rows = st.lists(st.one_of(pieces[::-1]), min_size=depth > 1, max_size=2)
    return rows.map(lambda row: lambda n: [layer for piece in row for layer in piece(n)])


def _residual(layers, shortcut, relu):
    return lambda n: [nn.Residual(*layers(n), shortcut=nn.Sequential(*shortcut(n))), *[nn.ReLU()] * relu]


def _concat(branches):
    return lambda n: [nn.Concat(*(nn.Sequential(*branch(n)) for branch in branches)), nn.Conv(n, 1)]


def _down_and_up(row, width, pools):
    down = [nn.Conv(width, 1), nn.MaxPool()] if pools else [nn.Conv(width, 3, 2, 1)]
    lower = nn.Sequential(*down, *row(width), nn.Upsample(2))
    return lambda n: [nn.Concat(nn.Sequential(), lower), nn.Conv(n, 3, padding=1)]
