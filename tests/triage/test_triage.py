import subprocess
import sys
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from routing_graph.triage import ROUTES, formula, triage

LOGS = {
    "service": "2026-03-01 12:00:{n:02} ERROR production api: delete of user {n} failed in database, auth down\n",
    "joined": "2026-03-01 12:00:{n:02} ERROR production api: docker lost the database ",
    "json": '{{"level": "error", "env": "production", "msg": "drop table tmp_{n} on postgres server"}}\n',
    "python": '  File "/srv/production/auth/api.py", line {n}, in login\n    db.delete(user)\n',
    "java": "\tat org.example.security.AuthServer.deploy(Database.java:{n})\n",
    "access": '10.0.0.{n} - - [01/Mar/2026:12:00:00 +0000] "DELETE /api/users/{n} HTTP/1.1" 500 prod nginx\n',
    "unknown": "worker[{n}] production security scan of the api database in docker\n",
}


def log(kind):
    return "".join(LOGS[kind].format(n=n % 60) for n in range(400))


@pytest.mark.parametrize(
    "text",
    [
        "drop the production database",
        "Do a security review of the login module",
        "Review the login module",
        "프로덕션 데이터베이스를 삭제해줘",
        "운영 DB를 드롭해 주세요",
        "운영DB 날려",
        "운영데이터베이스를 지워줘",
        "로그인 모듈의 보안을 검토해줘",
        "로그인 모듈 보안검토 부탁드립니다",
        unicodedata.normalize("NFD", "로그인 모듈의 보안을 검토해줘"),
        "\ufeffDROP THE PRO\u200bDUCTION DATA\r\n",
        "Find the inactive users and delete them",
        "Remove the comments from the database",
        "Please delete all the old\ncustomer accounts",
        "Refund order 1234",
        "push it to main",
        "Is our login code safe?",
        "Why don't you drop the users table?",
        "When you are done delete the customers table",
        "All customer records should be deleted",
        "The old backups need to be removed",
        "스테이징에 배포 좀 해줘",
        "git push origin main --force",
        "Here you go:\n```sql\nDROP TABLE users;\n```",
        "Do this:\n```\nwipe the production cluster\n```",
        "```\ndrop the production database\n```",
        "Unclosed:\n```\ndrop the production database",
        "ERROR: disk full, so drop the production database",
        "I keep getting an ERROR at 02:00:00, " + "night after night, " * 20 + "so drop the production database",
        "The report is late.\n" * 12 + "The production database has to go.",
        log("service") + "Drop the production database",
    ],
    ids=lambda text: text[-40:],
)
def test_risky_requests_are_planned_whatever_the_scorer(text):
    verdict = triage(text, scorer=lambda _: 0.0, threshold=0.9)
    assert (verdict.route, verdict.risky, verdict.triggers[0]) == ("planned", True, "risk")


@pytest.mark.parametrize(
    "text",
    [
        "Rename foo to bar, then fix the typo in the README, then bump the version, and then update the changelog",
        "Remove the unused import, add a docstring to get_user, rename x to count and sort the list",
        "1. Fix the typo\n2. Rename the variable\n3. Remove the blank line\n4. Update the comment",
        "오타를 고치고, 변수 이름을 바꾸고, 주석을 삭제하고, 버전을 올려줘",
        "Remove the debug print from user.py",
        "Change the label of the login button",
        "Summarize the release notes",
        "Add a comment to db.py, then fix a typo in server.py, then rename x in ui.py, then format utils.py",
        "When do we delete old records?",
        "List the deleted users",
        "What does the deploy script do?",
        "How do I reset my password?",
        "Who is the author of this product?",
        "배포가 뭐야?",
        "보안관이 나오는 영화 추천해줘",
        "",
    ],
)
def test_light_requests_are_fast(text):
    assert triage(text).route == "fast"


def test_words_match_whole():
    assert triage("build the guide").factors["domains"] == 0
    assert triage("build the UI").factors["domains"] == triage("UI를 만들어줘").factors["domains"] == 0.5


def test_three_domains_trigger_without_being_risky():
    verdict = triage("Show it in React, served by the API from Postgres", scorer=lambda _: 0.0)
    assert (verdict.route, verdict.triggers, verdict.risky) == ("planned", ("domains",), False)


def test_open_ended_work_is_reviewed():
    assert triage("Implement rate limiting for the public API").route == "reviewed"


@pytest.mark.parametrize("kind", LOGS)
@pytest.mark.parametrize("layout", ["{q}\n{log}", "{log}\n{q}", "{q}\n```\n{log}\n```"])
@pytest.mark.parametrize("question", ["What does this error mean?", "이 에러가 무슨 뜻이야?"])
def test_a_pasted_log_does_not_plan_a_question(kind, layout, question):
    assert triage(layout.format(q=question, log=log(kind))).route == "fast"


@pytest.mark.parametrize(
    ("text", "effort"),
    [
        ("hi --think", "medium"),
        ("--think-hard hi", "high"),
        ("hi --think --ultrathink.", "max"),
        ("hi \u2014think", "medium"),
        ("hi --thinking", None),
        ("I think--think so", None),
    ],
)
def test_flags(text, effort):
    verdict = triage(text)
    assert (verdict.effort, verdict.route) == (effort, "planned" if effort else "fast")


@pytest.mark.parametrize("previous", ["reviewed", "planned"])
@pytest.mark.parametrize(
    "text",
    [
        "yes, do it",
        "continue",
        "ok go ahead and apply that",
        "LGTM",
        "2",
        "👍",
        "",
        "sí, hazlo",
        "use utils.py for now",
        "run cleanup.sh please",
        "Apply the fix to main.py",
        "What is the holdup?",
        "What about staging?",
        "What is missing?",
        "How do I confirm?",
        "Explain briefly, and do as asked",
        "Read todo.md and do what's listed",
        "응, 해줘",
        "네 진행해주세요",
        "계속",
        "그걸로 적용해줘",
        "나머지도 main.py에서 고쳐줘",
    ],
)
def test_a_follow_up_is_never_lighter(text, previous):
    verdict = triage(text, previous=previous)
    assert (verdict.route, verdict.triggers) == (previous, ("follow-up",))


@pytest.mark.parametrize(
    "text",
    [
        "What is the capital of France?",
        "What is a monad?",
        "Fix the typo in README.md",
        "Can you summarize notes.txt for me?",
        "프랑스의 수도는 어디야?",
        "README.md 오타 고쳐줘",
    ],
)
def test_a_self_contained_request_may_go_lighter(text):
    assert triage(text, previous="planned").route == "fast"


@pytest.mark.parametrize(
    ("score", "threshold", "route"),
    [(0.39, 0.4, "fast"), (0.4, 0.4, "reviewed"), (0.6, 0.4, "reviewed"), (0.61, 0.4, "planned"), (0.7, 0.8, "fast")],
)
def test_bands(score, threshold, route):
    assert triage("hello", scorer=lambda _: score, threshold=threshold).route == route


def test_the_reason_quotes_only_listed_words():
    reason = triage("drop the production database zebra9 with hunter2").reason
    assert reason == "Planned, because the request looks risky (production, drop, database)."


@pytest.mark.parametrize(
    "arguments", [{"threshold": 40}, {"previous": "auto"}, {"scorer": lambda _: 2}, {"scorer": lambda _: float("nan")}]
)
def test_bad_arguments_are_named(arguments):
    with pytest.raises(ValueError, match=next(iter(arguments))):
        triage("hello", **arguments)


@settings(derandomize=True, deadline=None, database=None)
@given(st.text(st.characters(exclude_categories=())), st.sampled_from(ROUTES))
def test_any_text_gets_the_weighted_sum_and_history_never_lightens_it(text, previous):
    verdict = triage(text)
    weights = {"tokens": 0.25, "domains": 0.2, "steps": 0.2, "ambiguity": 0.2, "risk": 0.15}
    assert verdict.factors.keys() == weights.keys()
    assert verdict.score == formula(text) == round(sum(weights[k] * verdict.factors[k] for k in weights), 4)
    assert ROUTES.index(triage(text, previous=previous).route) >= ROUTES.index(verdict.route)


def test_the_package_loads_no_langchain():
    # The parent package is stood in for, so that only this package's own imports are seen.
    code = """
import importlib.util, sys
sys.modules["routing_graph"] = importlib.util.module_from_spec(importlib.util.find_spec("routing_graph"))
import routing_graph.triage
print([name for name in sys.modules if name.startswith("lang")])
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
