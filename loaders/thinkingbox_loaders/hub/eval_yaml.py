"""A task dataset's `eval.yaml`, which names the leaderboards that the Hub can keep for it."""

from thinkingbox_data.domains import short_name
from thinkingbox_data.tasks import TEST_SPLIT, Suite
from thinkingbox_loaders.datasets import pins
from thinkingbox_loaders.datasets.cards import yaml_text

EVAL_FILE = "eval.yaml"
OVERALL = "default"  # the leaderboard of pass@1 on all tasks
PASS_HAT_KS = (2, 3, 4, 5, 10, 20)  # pass^k has a leaderboard for each, since scores with different k do not compare


def pass_hat_id(k: int) -> str:
    return f"pass_hat_{k}"


def domain_id(domain: str) -> str:
    return f"domain_{short_name(domain)}"


def eval_yaml(suite: Suite, repo_id: str) -> str:
    ids = [OVERALL, *map(pass_hat_id, PASS_HAT_KS), *sorted({domain_id(task.domain) for task in suite.tasks})]
    benchmark = {
        "name": "ThinkingBox-Bench" if suite.digest == pins.OFFICIAL_DIGEST else repo_id.partition("/")[2],
        "description": "Tasks for an agent with tools, each played many times and graded on the database that it "
        f"leaves behind. Scores are in percent. {OVERALL} is pass@1, pass_hat_K is the chance that all of K trials "
        "pass, and domain_NAME is pass@1 in one domain.",
        "evaluation_framework": "thinkingbox",
        "tasks": [{"id": name, "config": "tasks", "split": TEST_SPLIT} for name in ids],
    }
    return yaml_text(benchmark)
