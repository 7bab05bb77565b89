"""`reload` and SIGHUP change what has changed, and only that."""
import signal

import pytest

from harness import (RequestLoad, alive, descriptors, environment_of, http_get, refuses, scale,
                     wait_for)

BEFORE = """
    [service kept]
    command = idle
    [service changed]
    command = idle old
    [service removed]
    command = puppet
    on_shutdown = puppet -o -n hook
"""
AFTER = """
    # Comments, order and layout are no change.
    [service added]
    command = idle
    [service changed]
    command = idle new
    [service kept]
    COMMAND=idle
"""


def pids(sup):
    return {f"{entry['name']}:{entry['instance']}": entry["pid"]
            for entry in sup.status()["services"]}


def started(lc, config, **options):
    sup = lc.start(config, **options)
    sup.cli("wait", "--all", "--for", "ready")
    return sup, pids(sup)


def web_config(port, name="one", settings=""):
    return f"[service web]\ncommand = http-server {name}\nlisten = 127.0.0.1:{port}\n{settings}\n"


def test_only_what_changed_is_touched(lc):
    sup, before = started(lc, BEFORE)
    lc.journal.wait("removed start")
    sup.write_config(AFTER)
    shown = sup.cli("reload").stdout
    after = pids(sup)
    assert set(after) == {"kept:0", "changed:0", "added:0"}
    assert after["kept:0"] == before["kept:0"]
    assert not alive(before["changed:0"])
    assert lc.processes("idle new") == [after["changed:0"]]
    assert lc.journal.events("exit") == ["hook exit", "removed exit"]
    assert all(word in shown for word in ("added", "changed", "removed", "command"))
    assert "kept" not in shown


def test_a_dry_run_shows_the_plan_and_changes_nothing(lc):
    sup, before = started(lc, BEFORE)
    sup.write_config(AFTER)
    shown = sup.cli("reload", "--dry-run").stdout
    assert all(word in shown for word in ("added", "changed", "removed"))
    assert pids(sup) == before


def test_an_unchanged_config_changes_nothing(lc):
    sup, before = started(lc, BEFORE)
    sup.cli("reload")
    assert pids(sup) == before


@pytest.mark.parametrize("text, fault", [
    (AFTER + "    grase = 5s\n", "lastcall.ini:8:"), (AFTER + "    needs = kept\n", "kept"),
    (None, "lastcall.ini")])
def test_a_faulty_config_changes_nothing(lc, text, fault):
    sup, before = started(lc, BEFORE)
    if text is None:
        sup.config.unlink()
    else:
        sup.write_config(text)
    assert fault in sup.cli("reload", code=2).stderr
    shown = len(sup.output())
    sup.signal(signal.SIGHUP)
    wait_for(lambda: fault in sup.output()[shown:], "the fault on the console")
    assert pids(sup) == before


def test_sighup_reloads(lc):
    sup, before = started(lc, BEFORE)
    sup.write_config(AFTER)
    sup.signal(signal.SIGHUP)
    sup.wait_ready("added")
    wait_for(lambda: lc.processes("idle new") and not alive(before["removed:0"]))
    assert pids(sup)["kept:0"] == before["kept:0"]


def test_changed_variables_are_named_but_never_shown(lc):
    config = "[service web]\ncommand = idle\nenv_file = vars.env\n" \
             "[service job]\ncommand = idle\nenv = TOKEN={}\n"
    lc.write("vars.env", "PASSWORD=secret-1\n")
    sup, _ = started(lc, config.format("secret-2"))
    lc.write("vars.env", "PASSWORD=secret-3\n")
    sup.write_config(config.format("secret-4"))
    result = sup.cli("reload")
    assert environment_of(sup.instance("web")["pid"])["PASSWORD"] == "secret-3"
    assert environment_of(sup.instance("job")["pid"])["TOKEN"] == "secret-4"
    assert "PASSWORD" in result.stdout and "TOKEN" in result.stdout
    assert "secret" not in result.stdout + result.stderr + sup.output()


def test_instances_come_and_go_under_load_without_touching_the_others(lc):
    port = lc.port()
    sup, before = started(lc, web_config(port, settings="instances = 2"))
    with RequestLoad(port) as load:
        for count in [4, 2, 3, 1] * scale(1, 20):
            sup.write_config(web_config(port, settings=f"instances = {count}"))
            sup.cli("reload")
            now = pids(sup)
            assert len(now) == count and now["web:0"] == before["web:0"]
            wait_for(lambda: all(f"one {pid}\n" in load.bodies for pid in now.values()),
                     "every instance to answer")
    assert load.failures == []


@pytest.mark.parametrize("handoff", ["socket", "http"])
def test_a_changed_server_is_upgraded_with_no_loss(lc, handoff):
    port = lc.port()
    sup, _ = started(lc, web_config(port, settings=f"handoff = {handoff}"))
    with RequestLoad(port) as load:
        for version in range(scale(3, 100)):
            sup.write_config(web_config(port, f"v{version}", f"handoff = {handoff}"))
            sup.cli("reload")
            assert http_get(port)[1].startswith(f"v{version} ")
            load.wait_more()
    assert load.failures == []


def test_an_address_is_kept_while_another_is_added_and_removed(lc):
    port, extra = lc.port(), lc.port()
    sup, _ = started(lc, web_config(port))
    with RequestLoad(port) as load:
        sup.write_config(web_config(port, settings=f"listen = 127.0.0.1:{extra}"))
        sup.cli("reload")
        assert http_get(extra)[0] == 200
        sup.write_config(web_config(port))
        sup.cli("reload")
        assert refuses(extra)
        load.wait_more()
    assert load.failures == []


def test_a_renamed_service_gets_its_address(lc):
    port = lc.port()
    sup, _ = started(lc, web_config(port))
    sup.write_config(web_config(port, "two").replace("web", "shop"))
    sup.cli("reload")
    assert http_get(port)[1] == f"two {sup.instance('shop')['pid']}\n"


def test_a_change_that_does_not_start_leaves_the_old_one_serving(lc):
    port = lc.port()
    sup, before = started(lc, web_config(port))
    with RequestLoad(port) as load:
        sup.write_config(web_config(port).replace("http-server", "false"))
        sup.cli("reload", code=1)
        assert pids(sup) == before
        sup.write_config(web_config(port, "mended"))
        sup.cli("reload")
        assert http_get(port)[1].startswith("mended ")
    assert load.failures == []


def test_what_was_terminated_or_is_done_stays_so(lc):
    config = "[service web]\ncommand = idle {}\n" \
             "[service job]\ntype = oneshot\ncommand = puppet -o\n"
    sup, _ = started(lc, config.format("old"))
    sup.cli("terminate", "web")
    sup.write_config(config.format("new"))
    sup.cli("reload")
    assert (sup.instance("web")["state"], lc.journal.count("job start")) == ("stopped", 1)
    sup.cli("start", "web")
    assert lc.processes("idle new") == [sup.instance("web")["pid"]]


def test_a_new_file_that_an_include_matches_is_found(lc):
    lc.write("conf.d/a.ini", "[service a]\ncommand = idle\n")
    sup, before = started(lc, "[supervisor]\ninclude = conf.d/*.ini\n")
    lc.write("conf.d/b.ini", "[service b]\ncommand = idle\n")
    sup.cli("reload")
    assert (pids(sup)["a:0"], sup.instance("b")["state"]) == (before["a:0"], "ready")


def test_a_relative_config_path_means_the_same_file(lc):
    lc.write("site/app.ini", "[service a]\ncommand = idle\ndirectory = /\n")
    lc.write("elsewhere/site/app.ini", "[service decoy]\ncommand = idle\n")
    sup = lc.launch("-c", "site/app.ini")
    sup.wait_ready("a")
    lc.write("site/app.ini", "[service b]\ncommand = idle\n")
    sup.cli("reload", cwd=lc.dir / "elsewhere")
    assert set(pids(sup)) == {"b:0"}


def test_reloads_leave_no_descriptor_behind(lc):
    port = lc.port()
    sup, _ = started(lc, "[service kept]\ncommand = idle\n")

    def add_and_remove():
        for extra in (web_config(port, settings="log = web.log"), ""):
            sup.write_config("[service kept]\ncommand = idle\n" + extra)
            sup.cli("reload")

    add_and_remove()
    before = len(descriptors(sup.pid))
    for _ in range(scale(5, 500)):
        add_and_remove()
    wait_for(lambda: len(descriptors(sup.pid)) <= before, "descriptors to be closed")
