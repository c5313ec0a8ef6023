"""The two figures that a sweep draws thousands of times. Text costs Matplotlib more than data does."""

from collections.abc import Callable, Hashable
from functools import lru_cache
from typing import Any

from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg

from kernelgap.plots.canvas import encode, single


class Recycled:
    """Axes that keep their ticks and legend from one run to the next, and the pixels of whatever has not changed."""

    def __init__(self) -> None:
        self.axes = single()
        self.canvas: Any = FigureCanvasAgg(self.axes.get_figure(root=True))
        self.background: tuple[Hashable, Any] = (None, None)

    def png(self, draw: Callable[[Axes], object]) -> bytes:
        axes, canvas = self.axes, self.canvas
        for artist in [*axes.lines, *axes.collections, *axes.patches]:
            artist.remove()
        axes.relim()
        axes.set_autoscale_on(True)
        draw(axes)
        data = sorted(
            [*axes.lines, *axes.collections, *axes.patches, *axes.spines.values()], key=lambda artist: artist.zorder
        )
        fixed_y = not axes.get_autoscaley_on()
        changing = [*data, *canvas.figure.texts, *([] if fixed_y else [axes.yaxis])]
        state = (axes.get_xlim(), axes.get_xlabel(), fixed_y and (axes.get_ylim(), axes.get_ylabel()))
        if state != self.background[0]:
            shown = [artist for artist in changing if artist.get_visible()]
            for artist in shown:
                artist.set_visible(False)
            canvas.draw()
            for artist in shown:
                artist.set_visible(True)
            self.background = state, canvas.copy_from_bbox(canvas.figure.bbox)
        canvas.restore_region(self.background[1])
        for artist in changing:
            canvas.figure.draw_artist(artist)
        return encode(canvas)


@lru_cache(maxsize=8)
def recycled(*legend: Hashable) -> Recycled:
    """One for each set of legend entries."""
    return Recycled()
