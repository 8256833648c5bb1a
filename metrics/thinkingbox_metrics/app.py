"""The page of the Space: type or paste trials, and read their scores. Only a Space runs this file."""

from pathlib import Path
from typing import Any

if __name__ == "__main__":
    import evaluate
    import gradio  # type: ignore[import-not-found, unused-ignore]

    metric = evaluate.load(str(Path(__file__).with_name("thinkingbox_metrics.py")))

    def score(rows: list[list[str]]) -> Any:
        filled = [row for row in rows if any(row)]
        try:
            return metric.compute(task_ref=[row[0] for row in filled], passed=[row[1] for row in filled])
        except ValueError as error:
            return {"error": str(error)}

    example = [["refund", "true"], ["refund", "false"], ["exchange", "true"], ["exchange", "true"]]
    trials = gradio.Dataframe(example, headers=["task_ref", "passed"], type="array", label="One row for each trial")
    gradio.Interface(
        score, trials, gradio.JSON(), title="ThinkingBox metrics", description=metric.description, flagging_mode="never"
    ).launch()
