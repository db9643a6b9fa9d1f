"""One look for every figure, and one colour and marker for each method."""

import io
import itertools
import logging
import textwrap
import warnings
from collections.abc import Iterable, Iterator, Sequence, Sized
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Final

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backend_bases import RendererBase
from matplotlib.figure import Figure, SubFigure
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.textpath import text_to_path
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from simkit.core.errors import InputError, counted
from simkit.core.formatting import percent, printable
from simkit.core.glossary import as_label
from simkit.core.short_names import short_names
from simkit.plots import fonts

# Okabe and Ito's palette, then Paul Tol's muted one. Markers differ too, so colour is never the only cue.
# Methods for differences, and those that only one study has, share the look of a one-model counterpart.
_LOOKS = {
    ("clt", "unpaired", "sample_mean", "greedy"): ("#D55E00", "o"),
    ("wilson", "paired", "one_cluster"): ("#E69F00", "s"),
    ("clopper_pearson", "mcnemar"): ("#999933", "p"),
    ("cr0",): ("#44AA99", "<"),
    ("cr1", "own_clusters"): ("#56B4E9", "v"),
    ("cr2", "thompson"): ("#0072B2", "^"),
    ("cluster_bootstrap",): ("#332288", ">"),
    ("wild_bootstrap",): ("#88CCEE", "8"),
    ("gee",): ("#117733", "1"),
    ("mixed_lm",): ("#CC6677", "2"),
    ("two_way",): ("#6699CC", "3"),
    ("ppi",): ("#997700", "4"),
    ("korn_graubard", "true_labels"): ("#009E73", "P"),
    ("beta_pooled", "bayes_paired"): ("#882255", "h"),
    ("beta_binomial",): ("#AA4499", "d"),
    ("hierarchical",): ("#CC79A7", "X"),
    ("robust", "round_robin"): ("#000000", "D"),
    ("robust_wide",): ("#666666", "H"),
    ("anytime",): ("#EE3377", "o"),
    ("bhm_esc",): ("#332288", "*"),
}
_METHOD_LOOKS = {method: look for methods, look in _LOOKS.items() for method in methods}
# For methods that are not listed above, such as a user's own.
_SPARE_LOOKS = (
    ("#EE3377", "*"),
    ("#661100", "8"),
    ("#117733", "d"),
    ("#6699CC", "x"),
    ("#CC6677", "+"),
    ("#EE7733", "s"),
    ("#0077BB", "^"),
    ("#777777", "v"),
    ("#009988", "D"),
    ("#CCBB44", "o"),
    ("#222255", "P"),
)
OKABE_ITO = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
_VARIANT_MARKERS = "*os^vDP"
_VARIANT_DASHES = ("-", "--", ":", "-.")
_SIZES = {"linewidth": 1.0, "markersize": 3.2, "markeredgewidth": 0.7}  # in points, on a user's axes too
_ON_ANY_AXES: dict[Any, Any] = {
    **{f"lines.{name}": size for name, size in _SIZES.items()},
    "text.parse_math": False,  # a model called $a_b$ stays text
}
_RC_PARAMS = {
    "font.size": 8.5,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "grid.color": "#e6e6e6",
    "grid.linewidth": 0.6,
    "axes.axisbelow": True,
    "legend.frameon": False,
    **_ON_ANY_AXES,
    "pdf.fonttype": 42,  # journals refuse Type 3 fonts
    "ps.fonttype": 42,
    "savefig.dpi": 300,
}
# Sizes here and in the plots were chosen by eye.
WIDTH, COLUMN_WIDTH = 7.0, 3.4  # inches: about those of a two-column page and of one of its columns
_NOTEBOOK_DPI = 110
_MAX_ROOMY_ROWS = 60  # more rows than this are set closer, in smaller type
_MAX_RANK_TICKS = 12
_TITLE_LETTERS = 92  # in a line of a title at WIDTH, where about 97 were seen to fit
_BROKEN_TITLE_SHARE = 0.85  # of those, in a title that is broken; a judgement, so that no word is left alone
_LEGEND_LETTERS_PER_INCH, _LEGEND_LINE = 15, 0.17  # the line in inches
_LEGEND_SIZE, _LEGEND_KEY = 7.5, 3.2  # points; a key with its gaps, in multiples of that
_LONGEST_LEGEND_NAME = 80  # characters
_FIGURE_MARGINS, _PANEL_MARGIN = (0, 0.75), 0.25  # inches, across and up, that no axis's label may fill
_BELOW: Final = "outside lower center"
_INSIDE: dict[str, Any] = {"loc": "best", "fontsize": "small", "frameon": False}
_MAX_FINE_LOG_SPAN = 400  # a log axis whose ends have a larger ratio has ticks at powers of ten only
_DPI, _MAX_PIXELS_HIGH = 200, 30_000  # a very tall figure gets a lower resolution

Look = dict[str, Any]
"""Keywords for matplotlib's `plot`: a colour, a marker and a line style."""

LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
"""Keywords that keep a user's words as text, on axes that are not in simkit's style."""


def looks(series: Iterable[tuple[str, str]], among: Iterable[str] = ()) -> dict[str, Look]:
    """Choose the look of each series, given as (name, method), and return them by name.

    Several series of one method share its colour, and differ in marker and line style. A method with no
    look of its own gets a spare one, the same in every figure `among` the same methods.
    """
    series = list(series)
    methods = dict.fromkeys([*among, *(method for _, method in series)])
    known = {method: _METHOD_LOOKS[method] for method in methods if method in _METHOD_LOOKS}
    taken = {marker for _, marker in known.values()}
    spare = itertools.cycle(sorted(_SPARE_LOOKS, key=lambda look: look[1] in taken))
    known |= {method: next(spare) for method in methods if method not in known}
    variants: dict[str, int] = {}
    chosen = {}
    for name, method in dict(series).items():
        variant = variants[method] = variants.get(method, -1) + 1
        colour, marker = known[method]
        dashes = _VARIANT_DASHES[variant % len(_VARIANT_DASHES)]
        chosen[name] = {"color": colour, "marker": marker, "linestyle": dashes, **_SIZES}
        if variant:
            marker = _VARIANT_MARKERS[variant % len(_VARIANT_MARKERS)]
            chosen[name] |= {"marker": marker, "markerfacecolor": "white"}
        if marker in "*x+":  # these look smaller than the others
            chosen[name]["markersize"] = 1.6 * _SIZES["markersize"]
    return chosen


@contextmanager
def _styled() -> Iterator[None]:
    """Apply simkit's matplotlib settings, and silence warnings about characters that no font has."""
    logging.getLogger("fontTools").setLevel(logging.ERROR)
    families = {"font.family": ["sans-serif", *fonts.fallback_families()]}
    with matplotlib.style.context(["default", _RC_PARAMS, families]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font|Matplotlib currently does not support")
        yield


class StyledFigure(Figure):
    """A figure that keeps simkit's style when it is drawn or saved, and shows itself in a notebook.

    pyplot does not know of it, so a notebook shows it only as a cell's value, and it needs no closing.
    """

    def draw(self, renderer: RendererBase) -> None:
        with _styled():  # ticks are made only now
            super().draw(renderer)

    def savefig(self, *args: Any, **options: Any) -> None:
        with _styled():
            super().savefig(*args, **options)

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        png = io.BytesIO()
        self.savefig(png, format="png", dpi=min(2 * _NOTEBOOK_DPI, _MAX_PIXELS_HIGH / self.get_figheight()))
        return png.getvalue(), {"width": round(_NOTEBOOK_DPI * self.get_figwidth())}


@contextmanager
def drawing(height: float, title: str | None = None, width: float = WIDTH) -> Iterator[Figure]:
    """Start a figure of this size in inches, in simkit's style whatever the user's own settings."""
    letters, given = round(_TITLE_LETTERS * width / WIDTH), (title or "").split("\n")
    shorter = round(_BROKEN_TITLE_SHARE * letters)
    lines = [
        line for each in given for line in (textwrap.wrap(each, shorter) if len(each) > letters else [each])
    ]
    with _styled():
        figure = StyledFigure(
            figsize=(width, height + _LEGEND_LINE * (len(lines) - len(given))), layout="constrained"
        )
        if title:
            figure.suptitle("\n".join(lines))
        yield figure


def given_axes(ax: Any, count: int, which: str = "", advice: str = "") -> list[Axes]:
    """Check that the user's `ax` has an Axes for each of `count` panels, and list them."""
    given = list(np.ravel(np.array(ax, dtype=object)))
    if not all(isinstance(each, Axes) for each in given):
        raise InputError("ax is not a matplotlib Axes: give one, or one for each panel")
    if len(given) != count:
        raise InputError(
            f"the figure has {counted(count, 'panel')}{which} and ax has {len(given)}: give an Axes for "
            f"each{advice}"
        )
    return given


@dataclass(frozen=True)
class Canvas:
    """The panels to draw on: those of a new figure, or the user's."""

    figure: Figure
    axes: list[Axes]
    is_new: bool

    def legend(self, chosen: dict[str, Look]) -> None:
        """Add a legend of these series."""
        if self.is_new:
            add_legend(self.figure, chosen)
        else:
            add_legend(self.axes[0], chosen, **_clear_of_rows(self.axes[0]))

    def legend_of(self, ax: Axes, ncols: int, **options: Any) -> None:
        """Add a legend of what is labelled in one panel: below a new figure, or else by that panel."""
        if self.is_new:
            self.figure.legend(*ax.get_legend_handles_labels(), loc=_BELOW, ncols=ncols, **options)
        else:
            ax.legend(**_INSIDE | _clear_of_rows(ax) | options)


def _clear_of_rows(ax: Axes) -> dict[str, Any]:
    """Place a legend above a panel of named rows, which has no room inside. Its y axis runs downwards."""
    return {"loc": "lower right", "bbox_to_anchor": (1, 1)} if ax.yaxis_inverted() else {}


@contextmanager
def canvas(
    ax: Any, height: float, title: str | None = None, panels: int = 1, lines: int = 1, **layout: Any
) -> Iterator[Canvas]:
    """Yield the user's `ax`, or else a new figure's panels, in so many `lines`.

    `layout` is for matplotlib's `subplots`.
    """
    if ax is not None:
        given = given_axes(ax, panels)
        for each in given:
            each.set_axisbelow(True)
            each.tick_params(grid_color=_RC_PARAMS["grid.color"])
        with matplotlib.rc_context(_ON_ANY_AXES):
            yield Canvas(figure_of(given[0]), given, is_new=False)
        for each in given:
            fonts.add_fallbacks(each)
        return
    with drawing(height, title) as figure:
        axes = list(figure.subplots(lines, -(-panels // lines), squeeze=False, **layout).flat)
        for spare in axes[panels:]:
            spare.remove()
        yield Canvas(figure, axes[:panels], is_new=True)


def add_title(figure: Figure, title: str) -> None:
    """Put a title above a figure from `drawing`, and above any note that it has there."""
    letters = int(_LEGEND_LETTERS_PER_INCH * figure.get_figwidth())
    lines = [line for part in title.split("\n") for line in textwrap.wrap(printable(part), letters)]
    figure.set_figheight(figure.get_figheight() + _LEGEND_LINE * len(lines))
    with _styled():
        figure.suptitle("\n".join([*lines, figure.get_suptitle()]).strip(), size=8.5)


def height_for(rows: Sized, above: float) -> float:
    """Work out the height in inches of a figure with these named rows, and `above` inches for the rest."""
    return above + max(len(rows), 4) * (0.17 if len(rows) <= _MAX_ROOMY_ROWS else 0.11)


def name_rows(axes: Axes, names: list[str], size: float | None = None) -> None:
    """Label the y positions 0, 1, 2, ... with these names, from the top down."""
    size = size or (7.5 if len(names) <= _MAX_ROOMY_ROWS else 6)
    axes.set_yticks(range(len(names)), names, size=size, parse_math=False)
    axes.set_ylim(len(names) - 0.5, -0.5)


def rank_ticks(axis: Axis, models: int) -> None:
    """Put ticks on an axis of ranks, at 1 and at round numbers."""
    step = next(step for step in (1, 5, 10, 25, 100, models) if models / step <= _MAX_RANK_TICKS)
    axis.set_ticks(sorted({1, *range(step, models + 1, step)}))


def percent_tick(value: float, _: float) -> str:
    """Label a tick at a proportion in percent."""
    return percent(round(value, 10) + 0)  # never "-0%", nor the rounding error of a tick at 0


def log_x(axes: Axes, least: float, most: float) -> None:
    """Make the x axis logarithmic, with plain numbers in place of matplotlib's TeX labels."""
    axes.set(xscale="log", xlim=(least, most))
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if most < _MAX_FINE_LOG_SPAN * least else (1,)))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.10g}"))
    axes.xaxis.set_minor_formatter(NullFormatter())


def figure_of(ax: Axes) -> Figure:
    """Return the whole figure that a panel is in, even if it is in a subfigure."""
    return ax.figure.figure


def add_legend(owner: Figure | SubFigure | Axes, chosen: dict[str, Look], **placing: Any) -> None:
    """Put a legend of these series below a figure, or in the emptiest part of a panel.

    A series goes by its look's label, or else by its name, with the meaning of a method's name beside it.
    """
    labels = [look.get("label", as_label(name)) for name, look in chosen.items()]
    names = [short_names(labels, _LONGEST_LEGEND_NAME)[label] for label in labels]
    handles = [Line2D([], [], **look) for look in chosen.values()]
    blanks = [" "] * len(names)  # matplotlib would leave out a name that begins with an underscore
    if isinstance(owner, Axes):
        legend = owner.legend(handles, blanks, **_INSIDE | placing)
    else:
        inches = owner.bbox.width / owner.dpi
        letters = int(_LEGEND_LETTERS_PER_INCH * inches)
        names = [textwrap.fill(name, letters) for name in names]
        columns = _legend_columns(names, inches)
        options = {"columnspacing": 1.0, "handlelength": 1.7, "handletextpad": 0.5, "fontsize": _LEGEND_SIZE}
        legend = owner.legend(handles, blanks, loc=_BELOW, ncols=len(columns), **options)
        if isinstance(owner, Figure):
            lines = max(sum(1 + name.count("\n") for name in column) for column in columns)
            owner.set_figheight(owner.get_figheight() + _LEGEND_LINE * (lines - 1))
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set(text=name, **LITERAL)


def _legend_columns(names: list[str], inches: float) -> list[list[str]]:
    """Deal a legend's names into columns as matplotlib does, in the fewest lines that fit the width."""

    def points(line: str) -> float:
        return text_to_path.get_text_width_height_descent(line, FontProperties(size=_LEGEND_SIZE), False)[0]

    with _styled():
        widths = np.array([max(map(points, name.split("\n"))) for name in names]) + _LEGEND_SIZE * _LEGEND_KEY
    for lines in range(1, len(names) + 1):
        columns = np.array_split(np.arange(len(names)), -(-len(names) // lines))
        if sum(widths[column].max() for column in columns) <= 72 * inches:
            break
    return [[names[at] for at in column] for column in columns]


def drop_repeated_labels(panels: Sequence[Axes]) -> None:
    """Leave out the labels of axes and ticks that the panel below or to the left has; wrap the rest."""
    places = {(spec.rowspan[0], spec.colspan[0]): ax for ax in panels if (spec := ax.get_subplotspec())}
    labels = {ax: (ax.get_xlabel(), ax.get_ylabel()) for ax in panels}
    lines, columns = 1 + np.max(list(places), axis=0)
    room = (figure_of(panels[0]).get_size_inches() - _FIGURE_MARGINS) / (columns, lines) - _PANEL_MARGIN
    across, up = np.maximum(_LEGEND_LETTERS_PER_INCH * room, 12).astype(int)
    for (line, column), ax in places.items():
        ax.set(xlabel=textwrap.fill(labels[ax][0], across), ylabel=textwrap.fill(labels[ax][1], up))
        if (below := places.get((line + 1, column))) and labels[below][0] == labels[ax][0]:
            ax.set_xlabel("")
        if (left := places.get((line, column - 1))) and labels[left][1] == labels[ax][1]:
            ax.set_ylabel("")
            if left.get_ylim() == ax.get_ylim() and np.array_equal(left.get_yticks(), ax.get_yticks()):
                ax.tick_params(labelleft=False)


def rendered(figure: Figure) -> dict[str, bytes]:
    """Render a figure from `drawing`, and return its files' contents by format: png and pdf."""
    png, pdf = io.BytesIO(), io.BytesIO()
    with _styled():
        figure.set_dpi(min(_DPI, _MAX_PIXELS_HIGH / figure.get_figheight()))
        if engine := figure.get_layout_engine():
            engine.execute(figure)
        figure.set_layout_engine(None)  # or each file would be laid out anew, and drawn twice
        figure.savefig(png, format="png", dpi=figure.dpi)
        figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    return {"png": png.getvalue(), "pdf": pdf.getvalue()}


def new_axes() -> Axes:
    """Make a figure with one panel, for a plot that was given no `ax`."""
    with drawing(4) as figure:
        return figure.subplots()
