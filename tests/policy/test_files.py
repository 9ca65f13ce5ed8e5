import pytest

from routing_graph.policy import ConfigError, Nested, Registry, Section, load_registry, load_yaml, yaml_files

CLEAN = """\
# Modèles
primary: a:big
models:
  big:
    providers:
      a:
  small:
    providers:
      a: {priority: 5, enabled: false}
      b:
profiles:
  executor:
    chain: [small, big]
"""


@pytest.fixture
def user(tmp_path, monkeypatch):
    monkeypatch.setattr("routing_graph.policy.registry.user_registry_path", lambda: tmp_path / "user.yaml")
    (tmp_path / "user.yaml").write_text(CLEAN, encoding="utf-8")
    return tmp_path / "user.yaml"


@pytest.fixture
def project(tmp_path, user):
    def load(content):
        (tmp_path / "project.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_registry(tmp_path / "project.yaml")

    return load


def test_no_file_is_an_empty_registry(user):
    user.unlink()
    assert load_registry() == Registry()


def test_the_project_merges_mappings_and_replaces_lists(project):
    registry = project("models: {small: {providers: {a: {enabled: true}}}}\nprofiles: {executor: {chain: [small]}}")
    record = registry.resolve()
    assert (record.key, record.fallback_chain, registry.row("a:small").priority) == ("a:small", ("b:small",), 5)


@pytest.mark.parametrize(
    "blank", ["", "# nothing\n", "models:\n  # big:\n", "primary:", "models: {small: {providers: {a: {enabled: }}}}"]
)
def test_a_blank_changes_nothing(project, blank):
    assert project(blank) == load_registry()


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "  \n\n"),
        f"---\n{CLEAN}...",
    ],
    ids=["bom", "utf-16", "crlf", "spaces", "markers"],
)
def test_a_file_reads_alike_however_it_was_saved(project, user, saved):
    clean = load_registry()
    user.unlink()
    assert project(saved) == clean


def test_keys_stay_text_and_anchors_work(project):
    registry = project("models:\n  3.10: &m\n    providers: {on: }\n  4:\n    <<: *m\n")
    assert [registry.resolve(name).key for name in ("3.10", "4")] == ["on:3.10", "on:4"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("modles: {}", "modles: Unknown key 'modles'. Choose from: models, primary, task_classes, profiles."),
        ("models: {big: {providers: {a: {enable: no}}}}", "a.enable: Unknown key 'enable'. Choose from: enabled, "),
        ("models: {big: {status: retired}}", "models.big.status: Input should be 'active', 'preview' or 'deprecated'"),
        ("models: {new: {status: active}}", "models.new.providers: This key is required"),
        ("profiles: {boss: {}}", "profiles.boss: Input should be 'coordinator', 'executor' or 'helper'"),
        ("profiles: {helper: {chain: big}}", "profiles.helper.chain: Expected a list"),
        ("profiles: {helper: {chain: [a: big]}}", "chain[0]: Expected text"),
        ("profiles: {helper: {chain: [big, smol]}}", "chain[1]: Unknown model 'smol'. Choose from: a:big, a:small, b:"),
        ("primary: a:small", "primary: 'a:small' is disabled"),
        ("task_classes: {Auth: {chain: [small]}}", "task_classes.Auth.chain: mode-d always stays"),
        ("task_classes: {verdict: {must_stay: false}}", "task_classes.verdict.must_stay: verdict always stays"),
        ("task_classes: {my-work: , My_Work: }", "another spelling of 'my-work'"),
        ("primary: big\nprimary: small", "primary: Given twice, on lines 1 and 2"),
        ("models:\n\tbig:", "Indent with spaces"),
        ("models:\n\u00a0\u00a0big:", "line 2: Holds a no-break"),
        ("primary:\u00a0big", "line 1: Holds a no-break"),
        ("primary: [big", "line 1: Not valid YAML"),
        ("primary: !!python/name:os.getcwd", "Not valid YAML"),
        ("- big", "Expected 'key: value' lines"),
        ("# Modèles".encode("cp1252"), "Save it as UTF-8"),
        ("a: &a [*a]", "Nested too deeply"),
        pytest.param("#" * (yaml_files.MAX_BYTES + 1), "Larger than the limit", id="huge"),
    ],
)
def test_a_mistake_names_its_file_key_and_choices(project, tmp_path, content, message):
    with pytest.raises(ConfigError) as raised:
        project(content)
    assert str(raised.value).startswith(f"{tmp_path / 'project.yaml'}: ") and "\n" not in str(raised.value)
    assert message in str(raised.value)


def test_a_mistake_under_the_overlay_blames_the_users_file(project, user):
    user.write_text(CLEAN.replace("priority", "priorty"), encoding="utf-8")
    with pytest.raises(ConfigError, match=r"user\.yaml: models\.small\.providers\.a\.priorty"):
        project("models: {small: {providers: {a: {enabled: true}}}}")


def test_a_missing_project_file_is_a_mistake(user, tmp_path):
    with pytest.raises(ConfigError, match=r"nope\.yaml: No such file"):
        load_registry(tmp_path / "nope.yaml")


@pytest.mark.parametrize("line", ["api_key_env: sk-made-up", "api_key: sk-made-up", "base_url: 'sk-made-up"])
def test_a_misplaced_key_is_not_echoed(project, line):
    with pytest.raises(ConfigError) as raised:
        project(f"models:\n big:\n  providers:\n   a:\n    {line}")
    assert "made-up" not in str(raised.value)


def test_a_file_can_be_one_section_of_a_larger_model(user):
    class Settings(Section):
        registry: Registry

    assert load_yaml(Settings, Nested(user, "registry")).registry == load_registry()
    user.write_text("primary: nope")
    with pytest.raises(ConfigError, match=r"user\.yaml: primary: Unknown model"):
        load_yaml(Settings, Nested(user, "registry"))
