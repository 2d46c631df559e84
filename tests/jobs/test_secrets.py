"""What counts as a secret, and how it is hidden. Every value here is a dummy."""

import json
import random
import shutil
import stat
import string
import subprocess
import sys
import uuid

import pytest

from frontier.agents.reports import LONGEST_TEXT
from frontier.cluster import fingerprints
from frontier.jobs.secrets import Secrets, StreamRedactor
from frontier.jobs.secrets.shapes import find_random_strings
from support.project import say

DUMMY = "dummy0value1for2tests"
OTHER = "dummy3other4line5here"
PEM = f"-----BEGIN PRIVATE KEY-----\n{DUMMY}\n{OTHER}\n-----END PRIVATE KEY-----"


def secrets_of(directory, name, text, not_secret=()):
    (directory / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    not_secret = ("PYTEST_CURRENT_TEST", *not_secret)  # that variable quotes the test's parameters
    return Secrets([directory / name], not_secret, checkout=directory)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (".env", f"\ufeffAPI_KEY={DUMMY}\r\nA=1\r\n"),
        (".env", f"API_KEY={DUMMY}\n".encode("utf-16")),
        (".env", f"export API_KEY='{DUMMY}' # for tests\nAPI_KEY={OTHER}\n"),
        (".env", f"# OLD_API_KEY={DUMMY}\n"),
        (".env.local", f'SIGNING_KEY="{OTHER}\r\n{DUMMY}"\r\n'),
        (".env", f"ANYTHING={json.dumps(PEM)}\n"),
        (".env", f"ACCOUNT='{json.dumps({'client_secret': DUMMY})}'\n"),
        (".env", f"DATABASE=postgres://shop:{DUMMY}@localhost/shop\n"),
        (".env", f"HOOK=https://example.invalid/?access_token={DUMMY}&a=1\n"),
        (".env", f'AUTH_HEADER="Bearer {DUMMY}"\n'),
        (".env", f"PAYMENTS={DUMMY}\n"),
        (".env", f"INDEX=https://{DUMMY}@example.invalid/simple/\n"),
        ("shop.env", f"CHAT=https://example.invalid/hooks/{DUMMY}/send\n"),
        (".env", f"MAP=https://example.invalid/?sig={DUMMY}&a=1\n"),
        (".env", f"STORAGE=Account=shop;Access={DUMMY};Suffix=example.invalid\n"),
        (".env", f"DSN=shop:{DUMMY}@tcp(localhost)/shop\n"),
        ("pip.conf", f"[global]\nindex-url = https://{DUMMY}:x-oauth-basic@example.invalid/\n"),
        ("a.yml", f"secret_key_base: {DUMMY}\n"),
        ("a.yml", f"production:\n  api_token: {DUMMY} # for tests\n"),
        ("a.yml", f"signing_key: |\n  {OTHER}\n  {DUMMY}\n"),
        ("a.yml", f"signing_key: >\n  {OTHER}\n  {DUMMY}\n"),
        ("a.yaml", f"a: 1\n---\nsecrets:\n  stripe: !custom {DUMMY}\n"),
        ("a.yaml", f"env:\n- name: API_KEY\n  value: {DUMMY}\n"),
        ("a.yaml", f"environment:\n  - API_KEY={DUMMY}\n"),
        ("a.yml", f"<% if x %>\npassword: {DUMMY}\n}}: [\n"),
        ("a.json", json.dumps({"shop": {"apiKeys": [DUMMY]}})),
        ("a.json", f'{{\n// a comment\n"apiKey": "{DUMMY}",\n}}'),
        ("a.json", json.dumps({"private_key": PEM})),
        ("a.toml", f'[shop]\ntoken = """\n{OTHER}\n{DUMMY}"""\n'),
        ("a.ini", f"[shop]\npassword = {DUMMY} ; for tests\n"),
        ("a.ini", f"[shop]\npassword: {DUMMY}\n"),
        (".npmrc", f"//registry.example.invalid/:_authToken={DUMMY}\n"),
        (".netrc", f"machine example.invalid login me password {DUMMY}\n"),
        ("local_settings.py", f'SECRET_KEY = "{DUMMY}"\n'),
        ("site.pem", PEM.replace("\n", "\r\n")),
        ("master.key", f"{DUMMY}\n"),
    ],
)
def test_a_secret_is_found_in_a_file_of_any_usual_shape(tmp_path, name, text):
    assert secrets_of(tmp_path, name, text).hide(f"It is {DUMMY}.") == "It is [secret]."


@pytest.mark.parametrize(
    "value",
    ["/dummy0+A1/b2C3d4E5", "/DUMMYdummyDUMMY", "//Dummy0Dummy1", "two dummy w0rds", "Dummy2031!", "dUmMyDuMmY"],
)
def test_an_odd_value_is_a_secret_too(tmp_path, value):
    assert secrets_of(tmp_path, ".env", f'A_SECRET="{value}"').hide(value) == "[secret]"


@pytest.mark.parametrize(
    "line",
    [
        "POSTGRES_PASSWORD=postgres",
        "API_KEY=your-api-key-here",
        "API_KEY=${OTHER_API_KEY}",
        "SESSION_COOKIE_NAME=shop_session",
        "AUTH_PROVIDER=google-oauth2",
        "AUTH_URL=https://example.invalid/login",
        "TOKEN_TTL=86400000",
        "CACHE_KEY=86400000",
        "ACCOUNT_KEY=12345678901234567890",
        "PRIVATE_IP=127.0.0.1",
        "A_KEY=10.0.0.1:8080",
        "A_KEY=2001:db8::ff00:42:8329",
        "A_KEY=vault1.example.invalid:8200",
        "A_KEY=https://vault1.example.invalid/v1/shop",
        "SONAR_PROJECT_KEY=shop-api",
        "A_KEY=two plain words",
        "A_KEY=contraseña_local",
        "SECRET_KEY=changeme",
        "DB_PASSWORD=${OTHER_PASSWORD}",
        "DB_PASSWORD=/run/secrets/database",
        "PASSWORD_RESET_PAGE=forgotten-password",
        "SECRET_NAME=shop-production",
        "DATABASE=postgres://shop_admin_user:postgres@db-a1b2c3d4e5f6a7b8.example.invalid/shop_development",
        "MODEL=Painter2.5-Coder-32B-Instruct-2031-07-18",
        "TARGET=x86_64-unknown-linux-gnu",
        "DIALECT=org.example.dialect.PostgreSQLDialect",
        "STORAGE=shop.backends.s3boto3.S3ManifestStaticStorage",
        "BUCKET=shopproductionassets2031",
        "SINCE=2031-01-01T00:00:00Z",
        "KEYCLOAK_CLIENT=shop-front",
        "PYTHON_KEYRING_BACKEND=keyring.backends.null.Keyring",
        "GIT_AUTHOR_EMAIL=someone@example.invalid",
        "SSH_AUTH_SOCK=/tmp/Agent.1234",
        "TLS_KEY=/run/secrets/tls_key",
        "GOOGLE_APPLICATION_CREDENTIALS=./service-account.json",
    ],
)
def test_an_ordinary_value_is_none(tmp_path, line):
    assert secrets_of(tmp_path, ".env", line).spellings == {}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (".env", 'SMTP_PASSWORD="{}"'),
        (".env", "DB_PASS={}"),
        (".env", "GPG_PASSPHRASE='{}'"),
        (".env", "SECRET_KEY={}"),
        ("a.yml", "mail:\n  password: {}"),
        ("a.json", '{{"clientSecret": "{}"}}'),
    ],
)
@pytest.mark.parametrize("value", ["qzvk wmtr hxbn plfd", "kqzvwmtrhxbnplf", "correct.horse.battery", "481516234"])
def test_a_value_that_is_named_a_password_is_a_secret_whatever_its_shape(tmp_path, name, text, value):
    secrets = secrets_of(tmp_path, name, text.format(value))
    assert secrets.hide(f"It is {value}.") == "It is [secret]."
    (secret,) = secrets.spellings
    assert secrets_of(tmp_path, name, text.format(value), [secret.name]).hide(value) == value


def test_the_password_of_a_url_is_a_secret_whatever_its_shape(tmp_path):
    secrets = secrets_of(tmp_path, ".env", "DATABASE=postgres://shop:kqzvwmtrhxbnplf@localhost/shop")
    assert secrets.hide("kqzvwmtrhxbnplf") == "[secret]"


def test_a_plain_password_is_public_only_once_it_is_committed(project, monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", "development")
    monkeypatch.setenv("A_SECRET", DUMMY)
    project.write("sub/file", "")
    project.commit()
    project.write("example.txt", f"development {DUMMY}")
    project.git("add", "example.txt")
    assert Secrets([], checkout=project.root / "sub").hide("development") == "[secret]"
    project.commit()
    assert Secrets([], checkout=project.root / "sub").hide(f"development {DUMMY}") == "development [secret]"


def test_a_lower_case_password_gets_out_nowhere_and_everyday_values_are_left_alone(project):
    password, everyday = "qzvk wmtr hxbn plfd", "postgres changeme local-development"
    defaults = "POSTGRES_PASSWORD=postgres\nSECRET_KEY=changeme\nJWT_SECRET=local-development\n"
    project.write(".gitignore", ".env\n")
    project.write(".env", f'{defaults}SMTP_PASSWORD="{password}"\n')
    project.write(".env.example", "JWT_SECRET=local-development\n")
    project.configure(copy=[".env"], judge=False)
    project.ticket("01")
    report = say(status="done", summary=f"Used {everyday} {password}.")
    project.script(worker=["grep SMTP .env > t01.txt", f"git reset -q main; put t01.txt '{everyday}'; {report}"])
    project.commit()

    result = project.run()

    assert result.code == 0 and project.read("t01.txt") == f"{everyday}\n", result
    assert "the value of SMTP_PASSWORD" in project.calls("worker")[1]["prompt"]
    written = json.dumps(project.ledger()) + project.git("log", "--patch", "main") + result.out + result.err
    assert f"Used {everyday} [secret]." in written and password not in written


def test_the_ordinary_parts_of_a_key_file_are_none(tmp_path, monkeypatch):
    account = json.dumps({"type": "service_account", "private_key": PEM}, indent=2)
    monkeypatch.setenv("GOOGLE_CREDENTIALS", account)
    secrets = secrets_of(tmp_path, "a.pem", f"{PEM}\n{PEM.replace('PRIVATE KEY', 'CERTIFICATE').replace('dummy', 'x')}")
    ordinary = '"type": "service_account", -----BEGIN PRIVATE KEY----- x0value1for2tests'
    assert secrets.hide(f"{ordinary} {OTHER}") == f"{ordinary} [secret]"


def test_a_random_string_under_an_ordinary_name_counts_only_in_a_dotenv_file(tmp_path, monkeypatch):
    monkeypatch.setenv("BUILD_ID", DUMMY)
    assert secrets_of(tmp_path, "a.json", json.dumps({"id": DUMMY})).spellings == {}


def test_a_token_in_a_url_of_the_environment_is_a_secret(monkeypatch):
    monkeypatch.setenv("INDEX", f"https://{DUMMY}@example.invalid/")
    assert Secrets([]).hide(f"{DUMMY}@example.invalid") == "[secret]@example.invalid"


def test_nearly_every_generated_key_looks_random():
    chance = random.Random(1)
    alphabets = [string.hexdigits[:16], string.ascii_lowercase + string.digits, string.ascii_letters + string.digits]
    keys = ["".join(chance.choices(alphabet, k=32)) for alphabet in alphabets for _ in range(500)]
    keys += [str(uuid.UUID(int=chance.getrandbits(128))) for _ in range(500)]
    assert sum(find_random_strings(key) == [key] for key in keys) > 0.99 * len(keys)


@pytest.mark.parametrize(
    ("name", "text", "declared"),
    [
        (".env", f"RELEASE={DUMMY}\n", "RELEASE"),
        (".env", f"DATABASE=postgres://shop:{DUMMY}@localhost/shop\n", "DATABASE"),
        (".env", f"ACCOUNT='{json.dumps({'client_secret': DUMMY})}'\n", "ACCOUNT"),
        (".env", f"SIGNER={json.dumps(PEM)}\n", "SIGNER"),
        ("a.yml", "signer: |\n  " + PEM.replace("\n", "\n  "), "signer"),
        ("site.pem", PEM, "site.pem"),
    ],
)
def test_a_secret_has_one_name_and_not_secret_takes_it(tmp_path, name, text, declared):
    assert {secret.name for secret in secrets_of(tmp_path, name, text).spellings} == {declared}
    assert secrets_of(tmp_path, name, text, (declared,)).hide(DUMMY) == DUMMY


def test_not_secret_frees_no_other_variable_with_that_value(tmp_path, monkeypatch):
    monkeypatch.setenv("A_KEY", DUMMY)
    assert Secrets([], ("A_KEY",)).hide(DUMMY) == DUMMY
    assert secrets_of(tmp_path, ".env", f"B_KEY={DUMMY}", ("A_KEY",)).hide(DUMMY) == "[secret]"


def test_a_stored_fingerprint_with_no_name_holds_until_its_machine_names_it(tmp_path, monkeypatch):
    monkeypatch.setenv("A_KEY", DUMMY)
    fingerprints.add(tmp_path, fingerprints.compute(Secrets([])))
    file = tmp_path / "fingerprints.json"
    stored = json.loads(file.read_text())
    file.write_text(json.dumps([{key: one[key] for key in ("start", "size", "digest")} for one in stored]))
    assert fingerprints.hide(DUMMY, fingerprints.load(tmp_path, ["A_KEY"])) == "[secret]"

    fingerprints.add(tmp_path, fingerprints.compute(Secrets([])))

    assert fingerprints.hide(DUMMY, fingerprints.load(tmp_path)) == "[secret]"
    assert fingerprints.hide(DUMMY, fingerprints.load(tmp_path, ["A_KEY"])) == DUMMY


@pytest.mark.skipif(not shutil.which("git-crypt"), reason="git-crypt is not installed")
@pytest.mark.parametrize("key", ["default", pytest.param("team", marks=pytest.mark.slow)])
def test_what_git_crypt_has_unlocked_is_secret_and_can_still_be_edited(project, key):
    flags, filter = ([], "git-crypt") if key == "default" else (["-k", key], f"git-crypt-{key}")
    project.git("crypt", "init", *flags)
    project.write(".gitattributes", f"vault/* filter={filter}\n")
    project.write("vault/shop.env", f"API_KEY={DUMMY}\n")
    project.write("vault/prices.txt", "What we pay for it\n")
    project.ticket("01")
    project.configure(judge=False)
    leak = "sed s/API/MY/ vault/shop.env > part.txt; cp vault/prices.txt whole.txt; commit"
    mend = "git reset -q --hard main; echo A=1 >> vault/shop.env; git rm -q vault/prices.txt; cat vault/shop.env"
    project.script(worker=[leak, mend])
    project.commit()

    result = project.run()

    assert result.code == 0, result
    assert "must stay private: part.txt, whole.txt" in project.calls("worker")[1]["prompt"].replace(" and ", ", ")
    logs = "".join(path.read_text() for path in project.root.glob(".git/frontier/runs/*/logs/*"))
    assert "API_KEY=[secret]" in logs and DUMMY not in logs
    assert project.read("vault/shop.env") == f"API_KEY={DUMMY}\nA=1\n"


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("git-lfs"), reason="git-lfs is not installed")
def test_a_secret_in_a_file_that_lfs_stores_is_found(project, monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", DUMMY)
    project.git("lfs", "install", "--local")
    project.write(".gitattributes", "*.csv filter=lfs -text\n")
    project.ticket("01")
    project.configure(follow_ups=0)
    project.script(worker='put data.csv "$SHOP_API_KEY"; commit')
    project.commit()
    assert "must stay private: data.csv" in project.run().ticket("01")["reason"]


def test_no_parser_is_loaded_without_a_file_for_it():
    program = "import sys; from frontier.jobs.secrets import Secrets; Secrets([]); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout
    assert not {"yaml", "dotenv"} & set(loaded.split())


@pytest.mark.parametrize("size", [1, 2, 7, 1000])
def test_output_is_hidden_however_it_is_cut_and_nothing_else_is_held_back(monkeypatch, size):
    monkeypatch.setenv("A_KEY", DUMMY)
    monkeypatch.setenv("B_KEY", f"{DUMMY}-é-longer")
    sieve = StreamRedactor(Secrets([]))
    data = f"{DUMMY} {DUMMY}-é-longer ".encode() + b"\xff..."
    assert b"".join(sieve.feed(data[n : n + size]) for n in range(0, len(data), size)) == b"[secret] [secret] \xff..."


def test_tidying_a_text_cannot_put_a_secret_together(monkeypatch):
    monkeypatch.setenv("A_KEY", DUMMY)
    monkeypatch.setenv("A_PASSWORD", "two dummy w0rds")
    assert Secrets([]).hide(f"\x1b[31m{DUMMY[:5]}\x1b[0m{DUMMY[5:]}, two\n  dummy w0rds") == "[secret], [secret]"


def test_a_secret_is_hidden_before_a_text_is_shortened(project, monkeypatch):
    monkeypatch.setenv("A_KEY", DUMMY)
    project.ticket("01", validation='printf %s "$A_KEY"; head -c 15990 /dev/zero | tr "\\0" .; false')
    project.configure(follow_ups=0)
    project.script(worker="put t01.txt; " + say(status="done", summary="." * (LONGEST_TEXT - 12) + DUMMY))
    project.commit()
    assert project.run().code == 1
    ledger = json.dumps(project.ledger())
    assert DUMMY[:8] not in ledger and DUMMY[-8:] not in ledger and "[secret]" in ledger


def test_a_commit_with_a_secret_goes_back_to_the_worker_unquoted(project, monkeypatch):
    leaks = {
        "01": ('put t01.txt; commit "Tried $A_KEY"', "the message of"),
        "02": ('put t02.txt "$A_KEY"; commit; put t02.txt; commit', "t02.txt"),
        "03": ('put t03.txt; commit; git mv t03.txt "$A_KEY.txt"; commit', "the name of [secret].txt"),
        "04": ('put t04.txt; echo "$A_KEY" >> "$FRONTIER_TICKET_FILE"', "feature/04-part.md"),
    }
    monkeypatch.setenv("A_KEY", DUMMY)
    monkeypatch.setenv("SHOWN_KEY", "everyone-knows-1")
    project.write("example.txt", "everyone-knows-1")
    for id, (leak, _) in leaks.items():
        project.ticket(id)
        mend = f"git reset -q --hard main; put t{id}.txt everyone-knows-1; commit everyone-knows-1"
        project.script({f"worker:{id}": [leak, mend]})
    project.configure(judge=False)
    project.commit()

    result = project.run()

    assert result.code == 0, result
    for id, (_, place) in leaks.items():
        prompt = project.calls(f"worker:{id}")[1]["prompt"]
        assert f"must stay private: {place}" in prompt and "the value of A_KEY" in prompt and DUMMY not in prompt
    assert DUMMY not in project.git("log", "--patch", "main")


def test_notes_in_a_ticket_that_git_ignores_are_hidden(project, monkeypatch):
    monkeypatch.setenv("A_KEY", PEM)
    project.write(".gitignore", "feature/\n")
    ticket = project.ticket("01")
    project.script(worker='put t01.txt; printf "\\n## Comments\\n\\nUsed %s\\n" "$A_KEY" >> "$FRONTIER_TICKET_FILE"')
    project.commit()
    assert project.run().code == 0
    assert "Used [secret]" in project.read(ticket) and "dummy" not in project.read(ticket)


def test_what_a_hook_says_in_refusing_the_run_is_hidden(project, monkeypatch):
    monkeypatch.setenv("A_KEY", PEM)
    project.ticket("01")
    project.commit()
    project.hook("pre-commit", 'echo "$A_KEY"; exit 1')
    result = project.frontier("run", "feature")
    assert result.code in (2, 3) and "[secret]" in result.out + result.err, result
    assert "dummy" not in result.out + result.err


def test_what_a_hook_says_of_a_trial_message_is_hidden(project, monkeypatch):
    monkeypatch.setenv("A_KEY", DUMMY)
    project.ticket("01")
    project.commit()
    project.hook("commit-msg", 'if grep -q ^Merge "$1"; then echo "$A_KEY"; exit 1; fi')
    result = project.run()
    assert result.code == 2 and "[secret]" in result.err and DUMMY not in result.out + result.err, result


@pytest.mark.parametrize(
    "leak", ["git add -f .env; commit; git rm -q --cached .env; commit", "cp .env saved.txt; commit"]
)
def test_a_copied_file_reaches_no_commit_of_the_branch(project, leak):
    project.write(".gitignore", ".env\nlocal/\n")
    project.write(".worktreeinclude", "# also\r\nlocal/*.json\r\n")
    project.ticket("01")
    project.configure(copy=[".env"])
    project.check("test -f .env; test -f local/a.json; test ! -f local/b.txt")
    project.script(worker=[f"sh check.sh; put t01.txt; {leak}", "git reset -q main; rm -f saved.txt"])
    project.commit()
    for path in (".env", "local/a.json", "local/b.txt"):
        project.write(path, f"DUMMY_KEY=dummy-{len(path)}-value\n")

    result = project.run()

    assert result.code == 0, result
    assert "must stay private" in project.calls("worker")[1]["prompt"]
    assert "DUMMY" not in project.git("log", "-p", "--all", "--", ".", ":!check.sh")
    project.assert_tidy()


def test_secrets_stay_out_of_the_ledger_reports_and_tickets_and_logs_are_private(project, monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", "dummy-from-the-3nvironment")
    monkeypatch.setenv("UNREMARKABLE", "never-printed-anywhere")
    project.write(".gitignore", ".env\n")
    project.ticket("01", validation='echo "$SHOP_API_KEY"; cat .env; false')
    project.ticket("02")
    project.configure(copy=[".env"], follow_ups=0)
    project.script({"worker:02": "put t02.txt; " + say(status="done", summary="Used dummy-from-the-3nvironment.")})
    project.commit()
    project.write(".env", 'DATABASE_URL="postgres://shop:dummy-from-the-f1le@localhost/shop"\n')

    result = project.run("--html", str(project.stage / "page.html"))

    run = project.root / ".git/frontier/runs/0001"
    kept = [
        result.out,
        result.err,
        project.git("log", "--patch", "main"),
        *(p.read_text() for p in (run / "ledger.jsonl", project.stage / "page.html")),
    ]
    assert "[secret]" in kept[2] and not any("dummy-from" in text or "never-printed" in text for text in kept)
    assert {stat.S_IMODE(path.stat().st_mode) & 0o077 for path in (run, run / "ledger.jsonl", *run.glob("logs/*"))} == {
        0
    }


def test_a_copied_secret_does_not_land_under_another_name(project):
    leak = "cp keys/site.p12 site.p12; cp keys/site.pem site.pem; sed s/A=/B=/ .env > .env.bak"
    project.write(".gitignore", ".env\nkeys/\n")
    project.write(".env.example", "SHARED_KEY=everyone-knows-1\n")
    project.write(".env", "A=1\nSHARED_KEY=everyone-knows-1\nAPI_KEY=dummy-value-1\n")
    project.write("keys/site.p12", "dummy key material\n")
    project.write("keys/site.pem", "-----BEGIN PRIVATE KEY-----\ndummy0key1material\n-----END PRIVATE KEY-----\n")
    project.configure(copy=[".env", "keys"])
    project.ticket("01")
    project.script(worker=[f"put t01.txt everyone-knows-1; {leak}", "git reset -q main; rm -f site.p* .env.bak"])
    project.commit()
    assert project.run().code == 0 and "dummy" not in project.git("log", "-p", "main")
    assert "must stay private: .env.bak, site.p12, site.pem." in project.calls("worker")[1]["prompt"]
