"""deploy_test.py BUILD: what `cmake --install` copies, and the files that run it as a service.

No container engine or systemd runs. The real program runs each file's command line and configuration, with
temporary folders in place of the mounts, and the tests' servers in place of the hosts.
"""

import json
import os
import re
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import tomllib
import unittest
import urllib.request
import uuid
from pathlib import Path

import yaml

ROOT = Path(__file__).resolve().parents[2]
DEPLOY = ROOT / "deploy"
EXAMPLE = ROOT / "docs/examples/crm-1.dxl"
BUILD = Path(sys.argv.pop(1)).resolve()
PROGRAM = BUILD / "notestream"
CONFIG = "/etc/notestream/notestream.toml"


def run(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, check=False, timeout=120, **options)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def answers(port, path):
    try:
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(f"http://127.0.0.1:{port}{path}", timeout=5):
            return True
    except OSError:
        return False


class Case(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def quiet(self, *command, **options):
        """The output of a command that must neither fail nor warn."""
        result = run(*command, **options)
        self.assertEqual((result.returncode, result.stderr), (0, ""), command)
        return result.stdout

    def eventually(self, condition, *processes):
        deadline = time.monotonic() + 60
        while not condition():
            self.assertLess(time.monotonic(), deadline)
            self.assertEqual([process.poll() for process in processes], [None] * len(processes))
            time.sleep(0.1)


class Installed(Case):
    def setUp(self):
        super().setUp()
        self.prefix = self.folder / "a prefix"
        self.quiet("cmake", "--install", BUILD, "--prefix", self.prefix)
        self.unit = self.prefix / "lib/systemd/system/notestream.service"
        listed = self.quiet(PROGRAM, "--help").partition("Subcommands:")[2]
        self.commands = re.findall(r"^  (\w+)", listed, re.MULTILINE)
        self.assertIn("sync", self.commands)

    def options(self, command):
        return re.findall(r"^  (?:-\w,)?(--[\w-]+)", self.quiet(PROGRAM, command, "--help"), re.MULTILINE)

    def complete(self, *words):
        script = 'compopt() { echo "$2"; }; . "$0"; COMP_WORDS=(notestream "$@"); COMP_CWORD=$#'
        script += '; _notestream notestream "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}"'
        file = self.prefix / "share/bash-completion/completions/notestream"
        return self.quiet("bash", "--norc", "-c", script, file, *words).split()

    def test_files(self):
        files = {str(path.relative_to(self.prefix)) for path in self.prefix.rglob("*") if path.is_file()}
        docs = {file for file in files if file.startswith("share/doc/notestream/")}
        self.assertEqual(
            sorted(files - docs),
            [
                "bin/notestream",
                "include/notestream/v1/change.proto",
                "lib/systemd/system/notestream.service",
                "lib/sysusers.d/notestream.conf",
                "share/bash-completion/completions/notestream",
                "share/man/man1/notestream.1",
            ],
        )
        wanted = [ROOT / "LICENSE", EXAMPLE, DEPLOY / "notestream.toml", *DEPLOY.glob("monitoring/*.*")]
        self.assertLessEqual({f"share/doc/notestream/{path.relative_to(ROOT)}" for path in wanted}, docs)

    def test_man_page_has_every_command_and_option(self):
        page = self.prefix / "share/man/man1/notestream.1"
        text = self.quiet("groff", "-man", "-ww", "-Tascii", "-P-cbou", "-rLL=300n", page)
        sections = dict(
            re.findall(r"^ {3}notestream (\w+)(.*?)(?=^ {0,3}\S)", text, re.MULTILINE | re.DOTALL)
        )
        self.assertEqual(list(sections), self.commands)
        for command, section in sections.items():
            shown = re.findall(r"^ {5,7}(?:-\w, )?(--[\w-]+)", section, re.MULTILINE)
            self.assertEqual(["--help", *shown], self.options(command))
        self.assertRegex(sections["export"], r"--format eml\|files\|profiles\|xlsx\s+Documents as messages")
        self.assertRegex(sections["sync"], r"--password env:NAME\|file:PATH\s+Of that login")

    def test_completion(self):
        self.assertEqual(self.complete(""), ["--help", "--version", *self.commands])
        for command in self.commands:
            self.assertEqual(self.complete(command, "-"), self.options(command))
        self.assertEqual(self.complete("cap"), ["capture"])
        self.assertEqual(self.complete("apply", "--on-delete", ""), ["null", "delete", "keep"])
        self.assertEqual(self.complete("export", "--format", "=", "x"), ["xlsx"])
        self.assertEqual(self.complete("sync", "--state", ""), ["dirnames"])
        self.assertEqual(self.complete("sync", "-c", ""), ["default"])
        self.assertEqual(self.complete("sync", "--follow", "cr"), ["default"])
        self.assertEqual(self.complete("sync", "--name", ""), [])

    def test_systemd_accepts_the_unit(self):
        self.assertEqual(self.quiet("systemd-analyze", "verify", "--man=no", self.unit), "")
        # In tenths: an exposure above 2.0 fails.
        self.quiet("systemd-analyze", "security", "--offline=yes", "--threshold=20", self.unit)

    def test_the_units_command_syncs_reloads_and_stops(self):
        unit = dict(re.findall(r"^(\w+)=(.*)", self.unit.read_text(), re.MULTILINE))
        config = self.folder / "notestream.toml"
        first = f'[[target]]\nurl = "sqlite:{{name}}.db"\n[[source]]\npath = "{EXAMPLE}"\n'
        command = shlex.split(unit["ExecStart"].replace(CONFIG, str(config)))
        self.assertEqual(command[0], str(self.prefix / "bin/notestream"))

        config.write_text("no-such-key = 1\n" + first)
        self.assertEqual(run(*command, cwd=self.folder).returncode, int(unit["RestartPreventExitStatus"]))

        config.write_text(first)
        service = self.enterContext(subprocess.Popen(command, cwd=self.folder))
        self.addCleanup(service.kill)
        self.eventually((self.folder / "crm-1.db").exists, service)
        config.write_text(first + f'[[source]]\nname = "added"\npath = "{EXAMPLE.with_name("crm-2.dxl")}"\n')
        self.quiet(*shlex.split(unit["ExecReload"].replace("${MAINPID}", str(service.pid))))
        self.eventually((self.folder / "added.db").exists, service)
        service.terminate()
        self.assertEqual(service.wait(60), 0)


class Containers(Case):
    def deliver(self, config, capture, apply, paths, environment):
        """Runs both halves until `paths` answer and the example's companies are in PostgreSQL."""
        servers = {name: os.environ.get(f"NOTESTREAM_TEST_{name}") for name in ["KAFKA", "POSTGRESQL"]}
        for name in (name for name, address in servers.items() if not address):
            print(f"SKIPPED: needs NOTESTREAM_TEST_{name}")
            self.skipTest(name)
        settings, name = tomllib.loads(config), f"deploy_{uuid.uuid4().hex}"
        source, target = settings["source"][0], settings["target"][0]
        (self.folder / "password").write_text("not-needed-by-the-test-server")
        shutil.copy(EXAMPLE, self.folder / "crm.dxl")

        def sql(statement):
            return run("psql", "-XAt", servers["POSTGRESQL"], "-c", statement).stdout.strip()

        self.addCleanup(sql, f"DROP SCHEMA IF EXISTS {name} CASCADE")
        processes, ports = [], []
        for number, arguments in enumerate([capture, apply, apply]):
            ports.append(free_port())
            stand_ins = {
                settings["state"]: f"{self.folder}/state{number}",
                settings["brokers"]: servers["KAFKA"],
                settings["listen"]: f"127.0.0.1:{ports[-1]}",
                source["name"]: name,
                target["url"]: servers["POSTGRESQL"],
            }
            # Each half gets only what is mounted for it.
            if arguments is capture:
                stand_ins[source["path"]] = f"{self.folder}/crm.dxl"
            elif target["password"].startswith("file:"):
                stand_ins[target["password"]] = f"file:{self.folder}/password"
            text = config
            for old, new in stand_ins.items():
                text = text.replace(f'"{old}"', json.dumps(new))
            file = self.folder / f"{number}.toml"
            file.write_text(text)
            command = [PROGRAM, *(file if argument == CONFIG else argument for argument in arguments)]
            variables = os.environ | (environment if arguments is apply else {})
            processes.append(self.enterContext(subprocess.Popen(command, env=variables, cwd=self.folder)))
            self.addCleanup(processes[-1].kill)

        self.eventually(lambda: all(answers(port, path) for port in ports for path in paths), *processes)
        companies = len(re.findall(r"form=.Company", EXAMPLE.read_text()))
        self.assertGreater(companies, 0)
        self.eventually(lambda: sql(f"SELECT count(*) FROM {name}.company") == str(companies), *processes)
        for process in processes:
            process.send_signal(signal.SIGTERM)
        self.assertEqual([process.wait(60) for process in processes], [0, 0, 0])


class Compose(Containers):
    def setUp(self):
        super().setUp()
        # In place of the developer's own .env.
        empty = self.folder / "empty"
        empty.touch()
        self.command = ["docker-compose", "-f", DEPLOY / "docker/compose.yaml", "--env-file", empty, "config"]
        resolved = self.quiet(*self.command, env={"PATH": os.environ["PATH"], "POSTGRES_PASSWORD": "chosen"})
        self.services = yaml.safe_load(resolved)["services"]
        self.config = (DEPLOY / "docker/notestream.toml").read_text()

    def test_it_needs_a_password(self):
        result = run(*self.command, env={"PATH": os.environ["PATH"]})
        self.assertNotEqual(result.returncode, 0)
        self.assertIn("choose a password", result.stderr)

    def test_ports_are_on_loopback_and_each_service_has_a_health_check(self):
        for service in self.services.values():
            self.assertIn("healthcheck", service)
            for port in service.get("ports", []):
                self.assertRegex(port, r"^127\.0\.0\.1:")

    def test_the_configuration_names_what_is_there(self):
        settings, capture = tomllib.loads(self.config), self.services["capture"]
        mounts = {volume.split(":")[1]: Path(volume.split(":")[0]) for volume in capture["volumes"]}
        source = Path(settings["source"][0]["path"])
        self.assertTrue((mounts[str(source.parent)] / source.name).is_file())
        self.assertEqual(mounts[CONFIG].read_text(), self.config)
        self.assertIn(settings["state"], mounts)
        self.assertIn(
            settings["brokers"], self.services["kafka"]["environment"]["KAFKA_ADVERTISED_LISTENERS"]
        )
        url = "postgresql://{POSTGRES_USER}@postgres:5432/{POSTGRES_DB}"
        self.assertEqual(settings["target"][0]["url"], url.format(**self.services["postgres"]["environment"]))
        self.assertIn(f":{settings['listen'].split(':')[1]}/healthz", capture["healthcheck"]["test"][-1])
        self.assertTrue(Path(capture["build"]["context"], capture["build"]["dockerfile"]).is_file())

    def test_its_commands_deliver(self):
        capture, apply = self.services["capture"], self.services["apply"]
        secrets = {"POSTGRES_PASSWORD": apply["environment"]["POSTGRES_PASSWORD"]}
        self.deliver(self.config, capture["command"], apply["command"], ["/healthz"], secrets)


class Kubernetes(Containers):
    def setUp(self):
        super().setUp()
        files = DEPLOY.glob("kubernetes/*.yaml")
        objects = [found for file in files for found in yaml.safe_load_all(file.read_text())]
        self.objects = {(found["kind"], found["metadata"]["name"]): found for found in objects}
        self.detector, self.sink = (
            self.objects["Deployment", f"notestream-{half}"]["spec"] for half in ["detector", "sink"]
        )
        self.config = self.objects["ConfigMap", "notestream"]["data"][Path(CONFIG).name]
        self.settings = tomllib.loads(self.config)

    def container(self, deployment):
        (container,) = deployment["template"]["spec"]["containers"]
        return container

    def mounts(self, deployment):
        volumes = {volume["name"]: volume for volume in deployment["template"]["spec"]["volumes"]}
        mounts = {
            mount["mountPath"]: volumes.pop(mount["name"])
            for mount in self.container(deployment)["volumeMounts"]
        }
        self.assertEqual(volumes, {})
        return mounts

    def test_selectors_ports_and_image_agree(self):
        service = self.objects["Service", "notestream"]["spec"]
        user = re.search(r"^USER (\d+)", (DEPLOY / "docker/Dockerfile").read_text(), re.MULTILINE)[1]
        for deployment, other in [(self.detector, self.sink), (self.sink, self.detector)]:
            labels, container = (
                deployment["template"]["metadata"]["labels"].items(),
                self.container(deployment),
            )
            self.assertTrue(deployment["selector"]["matchLabels"].items() <= labels)
            self.assertFalse(other["selector"]["matchLabels"].items() <= labels)
            self.assertTrue(service["selector"].items() <= labels)
            ports = {port["name"]: port["containerPort"] for port in container["ports"]}
            probed = [container[probe]["httpGet"]["port"] for probe in ["livenessProbe", "readinessProbe"]]
            for name in [service["ports"][0]["targetPort"], *probed]:
                self.assertEqual(f"0.0.0.0:{ports[name]}", self.settings["listen"])
            self.assertEqual(container["image"].replace(":", " "), self.quiet(PROGRAM, "--version").strip())
            self.assertEqual(deployment["template"]["spec"]["securityContext"]["runAsUser"], int(user))

    def test_mounts_hold_what_the_configuration_names(self):
        detector, sink = self.mounts(self.detector), self.mounts(self.sink)
        for mounts in [detector, sink]:
            self.assertEqual(mounts[str(Path(CONFIG).parent)]["configMap"]["name"], "notestream")
            self.assertLessEqual({self.settings["state"], "/tmp"}, set(mounts))
        claim = detector[self.settings["state"]]["persistentVolumeClaim"]["claimName"]
        self.assertIn(("PersistentVolumeClaim", claim), self.objects)
        self.assertEqual((self.detector["replicas"], self.detector["strategy"]["type"]), (1, "Recreate"))
        source = Path(self.settings["source"][0]["path"])
        self.assertTrue(detector[str(source.parent)]["persistentVolumeClaim"]["readOnly"])
        password = Path(self.settings["target"][0]["password"].removeprefix("file:"))
        self.assertIn(password.name, [item["path"] for item in sink[str(password.parent)]["secret"]["items"]])

    def test_its_commands_deliver(self):
        capture, apply = self.container(self.detector), self.container(self.sink)
        paths = [capture[probe]["httpGet"]["path"] for probe in ["livenessProbe", "readinessProbe"]]
        self.deliver(self.config, capture["args"], apply["args"], paths, {})


if __name__ == "__main__":
    unittest.main()
