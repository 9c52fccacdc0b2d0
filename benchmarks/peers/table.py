"""The benchmark's results as a CSV, a row a run, and as Markdown, a row a tool."""

import pandas as pd
from judge import RIGHT, TARGET_ESS, UNKNOWN, WRONG

FAILED = "FAILED to run"
NAMES = {
    "numpyro": "NumPyro + diffrax",
    "pypesto": "pyPESTO + AMICI",
    "pints": "PINTS",
    "stan": "Stan",
    "ridgewalk": "ridgewalk",
}
COLUMNS = {
    "install_seconds": ("install, s", "{:.0f}"),
    "compile_seconds": ("compile, s", "{:.0f}"),
    "seconds_to_target": (f"CPU s to ESS {TARGET_ESS:,}", "{:,.1f}"),
    "ess": ("ESS reached", "{:,.0f}"),
    "log_posterior_error": ("log posterior error", "{:.0e}"),
    "worst_gap": ("worst gap", "{:.3f}"),
    "standard_errors": ("in standard errors", "{:.1f}"),
    "fast_arm": ("P(max(k4, k5) > 1)", "{:.2f}"),
}


def by_tool(runs: pd.DataFrame) -> pd.DataFrame:
    """Medians over seeds, but the worst seed's errors and verdict."""
    rules = dict.fromkeys(COLUMNS, "median") | {"worst_gap": "max", "standard_errors": "max"}
    rules["verdict"] = lambda verdicts: max(verdicts, key=[RIGHT, UNKNOWN, WRONG, FAILED].index)
    return runs.reindex(columns=["tool", *rules]).groupby("tool", sort=False).agg(rules)


def ratio(tools: pd.DataFrame) -> str:
    # A peer that cannot be judged keeps the benefit of the doubt.
    seconds = tools.loc[tools["verdict"].isin([RIGHT, UNKNOWN]), "seconds_to_target"]
    peers = seconds.drop("ridgewalk", errors="ignore")
    if peers.empty or tools["verdict"].get("ridgewalk") != RIGHT:
        return "No ratio: it needs a right answer from ridgewalk, and a peer that is not wrong."
    best = peers.idxmin()
    speed = peers[best] / seconds["ridgewalk"]
    return f"ridgewalk is {speed:,.1f} times as fast as the best peer, {NAMES[best]}."


def markdown(runs: pd.DataFrame) -> str:
    lines = []
    for problem, rows in runs.groupby("problem", sort=False):
        tools = by_tool(rows)
        columns = [column for column in COLUMNS if tools[column].notna().any()]
        table = [
            ["tool", *(COLUMNS[column][0] for column in columns), "verdict"],
            ["---"] * (len(columns) + 2),
        ]
        for tool, row in tools.iterrows():
            cells = {key: COLUMNS[key][1].format(row[key]) if pd.notna(row[key]) else "" for key in columns}
            if row["ess"] < TARGET_ESS:
                cells["seconds_to_target"] += " (extrapolated)"
            table.append([NAMES[tool], *cells.values(), row["verdict"]])
        lines += [
            f"### {problem}",
            "",
            *(f"| {' | '.join(cells)} |" for cells in table),
            "",
            ratio(tools),
            "",
        ]
    return "\n".join(lines)
