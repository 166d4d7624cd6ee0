"""The figures as a table and as a picture."""

from typing import Any

from matplotlib.figure import Figure

from benchmarks.workload import OURS


def duration(seconds: float) -> str:
    """With three digits, in a unit that suits it."""
    scale, unit = next(((s, u) for s, u in ((1, "s"), (1e3, "ms"), (1e6, "µs")) if seconds * s >= 1), (1e9, "ns"))
    return f"{float(f'{seconds * scale:.3g}'):g} {unit}"


def table(name: str, workload: dict[str, Any]) -> str:
    """One workload's rows."""
    lines = [f"{name}, {workload['steps']} steps"]
    for contestant, own in workload["contestants"].items():
        median, fastest, slowest = (duration(seconds / own["runs"]) for seconds in own["seconds"].values())
        line = f"  {contestant:16}{median:>8} a run ({fastest} to {slowest}), {own['times_ours']:.1f} x ours"
        line += f"; {own['runs']:,} in {duration(own['seconds']['median'])}, start-up {own['start_up']:.1f} s"
        if error := own.get("error"):
            line += f"; from float64 {error['median']:.0e}, at worst {error['worst']:.0e}"
        lines.append(line)
    ours = workload["contestants"][OURS]
    lines.append(f"  {OURS} used {ours['peak_bytes'] / 1e9:.2f} GB at its peak")
    if "share_of_products" in ours:
        lines[-1] += f", {ours['share_of_products']:.0%} of the matrix-product ceiling"
        lines[-1] += f" and {ours['share_of_memory']:.0%} of the memory ceiling"
    return "\n".join(lines)


def figure(results: dict[str, Any]) -> Figure:
    """A panel for each workload, with each contestant's median and range."""
    workloads = results["workloads"]
    heights = [len(workload["contestants"]) + 0.4 for workload in workloads.values()]
    picture = Figure(figsize=(7.5, 0.7 + 0.26 * sum(heights) + 0.6 * len(heights)), layout="constrained")
    panels = picture.subplots(len(heights), squeeze=False, height_ratios=heights)[:, 0]
    for ax, (name, workload) in zip(panels, workloads.items(), strict=True):
        for contestant, own in workload["contestants"].items():
            median, fastest, slowest = (1000 * seconds / own["runs"] for seconds in own["seconds"].values())
            spread = [[median - fastest], [slowest - median]]
            ax.barh(contestant, median, xerr=spread, color="#0072b2" if contestant == OURS else "0.75")
            text = duration(median / 1000) + ("" if contestant == OURS else f", {own['times_ours']:.1f} x")
            ax.annotate(text, (slowest, contestant), (4, 0), textcoords="offset points", va="center")
        ax.set_title(name, loc="left", fontsize="medium", fontweight="bold")
        ax.set_xlim(0, 1.25 * ax.get_xlim()[1])
        ax.invert_yaxis()
        ax.spines[["top", "right"]].set_visible(False)
    panels[-1].set_xlabel("milliseconds a run: median and range")
    picture.suptitle(f"{results['machine']['device']}, jax {results['machine']['jax']}")
    return picture
