"""One look for every figure."""

import io
from collections.abc import Callable
from contextlib import nullcontext
from functools import wraps

import matplotlib as mpl
import numpy as np
from cycler import cycler
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator
from PIL import Image

# Seaborn's colorblind palette with a dark purple, written out because importing seaborn would add a second to
# every run.
PALETTE = ["#0173b2", "#de8f05", "#029e73", "#7b3f9e", "#d55e00", "#ca9161", "#cc78bc", "#949494", "#56b4e9", "#b5ad1e"]
BLUE, ORANGE, GREEN, PURPLE, RED = PALETTE[:5]
INK, SHADE = "#222222", "#eeeeee"
TICKS_BY_DECADES = {2.2: (1,), 1.4: (1, 3), 0.8: (1, 2, 5), -np.inf: (1, 1.5, 2, 3, 5, 7)}
STYLE = {
    "figure.dpi": 110,
    "font.size": 10,
    "axes.titlesize": 11,
    "axes.titley": 1.0,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.prop_cycle": cycler(color=PALETTE),
    "axes.formatter.limits": [-4, 6],
    "date.converter": "concise",
    "legend.frameon": False,
    "legend.fontsize": 9,
    "text.parse_math": False,  # a $ in a column's name stays a $
}


class Picture(Figure):
    """A figure that a notebook shows without pyplot."""

    def _repr_png_(self) -> bytes:
        return png(self)


def styled[**P, R](draw: Callable[P, R]) -> Callable[P, R]:
    @wraps(draw)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> R:
        # Entering the style copies every setting, so a figure drawn inside another does not do it again.
        active = all(mpl.rcParams[key] == value for key, value in STYLE.items())  # type: ignore[index]
        with nullcontext() if active else mpl.rc_context(STYLE):  # type: ignore[arg-type]
            return draw(*args, **kwargs)

    return wrapper


def panels(count: int, columns: int, width: float, height: float, tidy: bool = True) -> tuple[Figure, list[Axes]]:
    """`count` axes of the given size in inches, in rows of `columns`. `tidy` works out the margins."""
    columns = min(columns, count)
    rows = -(-count // columns)
    figure = Picture((width * columns, height * rows + 0.5), layout="constrained" if tidy else None)
    return figure, [figure.add_subplot(rows, columns, place + 1) for place in range(count)]


def single() -> Axes:
    """Fixed margins, since working them out costs as much as drawing."""
    axes = Picture((8, 4)).add_axes((0.105, 0.125, 0.865, 0.72))
    axes.xaxis.set_label_coords(0.5, -0.105)
    axes.yaxis.set_label_coords(-0.092, 0.5)
    axes.locator_params("y", nbins=5)
    return axes


def rounded_out(low: float, high: float) -> np.ndarray:
    """Limits a few hundredths of the range further out, on round numbers, so that similar runs share their axis."""
    step = 2 ** np.floor(np.log2((high - low or abs(high) or 1) / 32))
    return step * np.array([np.floor(low / step - 0.25), np.ceil(high / step + 0.25)])


def titled(axes: Axes, title: str) -> Figure:
    figure = axes.get_figure(root=True)
    assert figure is not None
    figure.suptitle(title, fontsize=11)
    return figure


def legend_above(axes: Axes) -> None:
    if axes.get_legend() is None:
        legible(
            axes.legend(
                loc="lower center",
                bbox_to_anchor=(0.5, 1),
                ncols=8,
                columnspacing=1.2,
                handletextpad=0.5,
                borderaxespad=0.1,
            )
        )


def legible(legend: Legend) -> None:
    """Markers shrink on long series; in the legend they keep their size."""
    for handle in legend.get_lines():
        handle.set_markersize(5)


def log_scale(axes: Axes, which: str) -> None:
    """Plain numbers at the decades: the default labels are formulas, which are slow and switched off here."""
    for name in which:
        axis = getattr(axes, f"{name}axis")
        if axis.get_scale() != "log":
            axes.set(**{f"{name}scale": "log"})
            axis.set_major_locator(_Decades())
            axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
            axis.set_minor_locator(NullLocator())


class _Decades(LogLocator):
    def tick_values(self, vmin: float, vmax: float) -> np.ndarray:  # type: ignore[override]
        decades = np.log10(vmax / vmin)
        ticks = next(ticks for least, ticks in TICKS_BY_DECADES.items() if decades > least)
        self.set_params(subs=ticks, numticks=8)
        return np.asarray(super().tick_values(vmin, vmax))


def encode(canvas: FigureCanvasAgg) -> bytes:
    """With a palette, which flat colours allow: half the time and a third of the size."""
    image = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB").quantize(method=Image.Quantize.FASTOCTREE)
    # The palette holds averages, which would leave the paper faintly grey.
    image.putpalette([255 if shade > 251 else shade for shade in image.getpalette() or ()])
    image.save(stream := io.BytesIO(), "png", compress_level=1)
    return stream.getvalue()


@styled
def png(figure: Figure) -> bytes:
    """A figure as a small PNG file.

    >>> png(kg.plot_posterior(kg.fit(data, RBF()), data))[1:4]
    b'PNG'
    """
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return encode(canvas)
