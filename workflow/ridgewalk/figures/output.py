"""The model's output at one point: against the data, and its hidden states."""

import numpy as np
import xarray as xr
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ridgewalk.figures.page import legend, message, panels
from ridgewalk.figures.point import abscissa, follows_time, heading
from ridgewalk.figures.style import BLACK, BLUE, ORANGE, folded, mark_decades, time_label

MANY_MARKERS = 2000
BAND = "95% of the noise"


def fit(data: xr.Dataset, geometry: xr.Dataset) -> Figure:
    figure, axes = panels(geometry.sizes["observable"], heading(geometry, "data and model"))
    places, label = abscissa(data, geometry)
    entries: dict[str, Artist] = {}
    for panel, name in zip(axes, geometry["observable"].to_numpy(), strict=False):
        rows = data["observable"].to_numpy() == name
        own = geometry.sel(observable=name).isel(measurement=rows)
        x, values, crowded = places[rows], data["value"].to_numpy()[rows], bool(rows.sum() > MANY_MARKERS)
        (entries["data"],) = panel.plot(
            x, values, "o", color=BLACK, markersize=1 if crowded else 2.2, zorder=3, rasterized=crowded
        )
        # A formula or an sd that reads a column of the data is known at the measurements alone.
        in_time, band = follows_time(data, geometry), noise_interval(own["prediction"], own["noise_sd"])
        if in_time and np.isfinite(own["prediction"]).any():
            (entries["model"],) = panel.plot(own["time"], own["prediction"], color=BLUE)
        else:
            (entries["model at a measurement"],) = panel.plot(
                x, own["fitted"], "_", color=BLUE, markersize=5, rasterized=crowded
            )
        if in_time and np.isfinite(band).any():
            entries[BAND] = panel.fill_between(own["time"], *band, color=BLUE, alpha=0.2, linewidth=0)
        else:
            bars = noise_interval(own["fitted"], own["fitted_sd"])
            entries[BAND] = panel.vlines(x, *bars, color=BLUE, alpha=0.2, linewidth=2, rasterized=crowded)
        _frame(panel, values, own)
        panel.set(xlabel=label, ylabel=folded(name))
    legend(figure, entries)
    return figure


def states(geometry: xr.Dataset) -> Figure:
    title = heading(geometry, "states")
    if not geometry.sizes["state"]:
        return message(title, "The study has no states.")
    curves = [(name, geometry["trajectory"].sel(state=name), BLUE) for name in geometry["state"].to_numpy()]
    curves += [
        (f"{name} (input)", geometry["input_value"].sel(input=name), ORANGE)
        for name in geometry["input"].to_numpy()
    ]
    figure, axes = panels(len(curves), title)
    for panel, (name, values, colour) in zip(axes, curves, strict=False):
        panel.plot(geometry["time"], values, color=colour, marker="o" if len(values) == 1 else "")
        panel.set(xlabel=time_label(geometry.attrs["time_unit"]), ylabel=folded(name))
    return figure


def noise_interval(centre: xr.DataArray, sd: xr.DataArray) -> np.ndarray:
    """The lower and upper ends of the noise's central 95%, on the data's own scale."""
    reach, transform = 1.959964 * np.array([[-1], [1]]) * sd.to_numpy(), centre["transform"].item()
    with np.errstate(all="ignore"):
        if transform == "none":
            return np.asarray(centre.to_numpy() + reach)
        return np.asarray(centre.to_numpy() * (10 if transform == "log10" else np.e) ** reach)


def _frame(panel: Axes, values: np.ndarray, own: xr.Dataset) -> None:
    """A logarithmic axis where the noise is multiplicative and the values span decades."""
    shown = np.concatenate([values, own["fitted"].to_numpy()])
    shown = shown[np.isfinite(shown) & (shown > 0)]
    if own["transform"].item() == "none" or not len(shown):
        return
    # The curve sets the top alone, as one that starts from 0 would stretch the axis without end.
    top = max(shown.max(), float(own["prediction"].fillna(0).max()))
    if top > 100 * shown.min() or top > 10 * shown.max():
        panel.set_yscale("log")
        mark_decades(panel.yaxis)
        panel.set_ylim(shown.min() / 3, top * 4)
