"""An option is declared once, and its keyword, flag, config key and place in the resume key follow."""

from typing import get_type_hints

import pytest

import thinkingbox_data as tb
from support.chat import in_turn
from thinkingbox_runners.authoring.players import player_options
from thinkingbox_runners.cli import parse
from thinkingbox_runners.cli.arguments import given_options
from thinkingbox_runners.flags import flags_of
from thinkingbox_runners.models.keywords import MODEL_KEYWORDS, ModelKeywords
from thinkingbox_runners.options import Options, RunKeywords, checked, not_default, roles_of, trial_options


def test_every_flag_is_a_typed_keyword_and_every_keyword_a_flag():
    assert get_type_hints(ModelKeywords).keys() == MODEL_KEYWORDS.keys()
    keywords = {"model", *get_type_hints(RunKeywords)}
    assert keywords == {*flags_of(Options), *MODEL_KEYWORDS} == given_options(parse(["run"])).keys()


def test_a_flag_a_keyword_and_a_config_key_mean_the_same(tmp_path):
    config = tmp_path / "config.yaml"
    config.write_text(
        "model: openai/a\nuser-model: openai/b\nTrials: 5\nmax_steps: 7\ndeny_tools: [x, y]\nfaults: {timeout: 0.5}\n"
        "preflight: no\ntemperature: 0.2\nuser_max_tokens: 9\n"
    )
    flags = (
        "run --model openai/a --user-model openai/b --trials 5 --max-steps 7 --deny-tools x --deny-tools y "
        "--faults timeout=0.5 --no-preflight --temperature 0.2 --user-max-tokens 9"
    )
    keywords = {"model": "openai/a", "user_model": "openai/b", "trials": 5, "max_steps": 7, "deny_tools": "x,y"}
    keywords |= {"faults": {"timeout": 0.5}, "preflight": False, "temperature": 0.2, "user_max_tokens": 9}
    for given in (given_options(parse(flags.split())), keywords, {"config": config}):
        options = checked(given)
        roles = roles_of(options)
        assert (options["trials"], options["preflight"]) == (5, False)
        assert (roles.agent.temperature, roles.user.max_tokens, roles.user.temperature) == (0.2, 9, None)
        changed = {"max_steps": 7, "deny_tools": ["x", "y"], "faults": {"timeout": 0.5}}
        assert not_default(trial_options(options)) == changed
    assert checked({"config": config, "trials": 2})["trials"] == 2


def test_a_config_for_a_run_is_not_half_used_in_silence(library, play, endpoint, capsys):
    config, dataset = {"budget": 5, "keep_db": "all", "max_steps": 7}, library()
    run = play(endpoint(agent=in_turn("<DONE>")), config={"keep_db": "all", "max_steps": 7})
    assert "no effect" not in capsys.readouterr().err
    for way_in in (
        lambda: tb.serve("lend:0", dataset, print_prompt=True, config=config),
        lambda: tb.regrade(run, config=config),
        lambda: tb.Env(dataset, config=config),
        lambda: player_options("scripted/oracle", {"config": config}, has_player=False),
    ):
        way_in()
        assert "have no effect here: budget, keep_db.\n" in capsys.readouterr().err


def test_a_models_keyword_reaches_its_requests_and_keeps_its_other_settings(play, endpoint):
    chat = endpoint(agent=in_turn("Who?", "<DONE>"))
    play(chat, temperature=0.2, user_temperature=0.7)
    assert [request["temperature"] for request in chat.requests] == [0.2, 0.7, 0.2]


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"trails": 3}, "Did you mean trials"),
        ({"trials": "many"}, "trials: Input should be a valid integer"),
        ({"temperature": 0.2}, "no --model"),
        ({"headers": {}}, "tb.ModelSettings"),
        ({"config": {"trails": 3}}, "Did you mean trials"),
        ({"play_user": True, "ray": "auto"}, "needs this terminal"),
    ],
)
def test_a_bad_option_is_named(given, cause):
    with pytest.raises(tb.InputError, match=cause):
        tb.run("starter", **given)
