"""Drivers that run each real agent client once, without a terminal, in a sandbox's project."""

import json
import os
import re
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.clients.isolation import is_isolated
from tests.clients.model import Model, Request
from tests.clients.wire import Call

PROMPT = "Add a greeting"
KEY = "dummy-key"


@dataclass(frozen=True)
class ClientResult:
    requests: list[Request]
    status: int
    stdout: str
    stderr: str

    @property
    def events(self):
        return [json.loads(line) for line in self.stdout.splitlines() if line.startswith("{")]


class Client:
    agent: str
    """The client's name for `hooks install --agent`."""
    can_be_stopped = True
    """Whether a hook can end a run."""

    def __init__(self, project):
        self.project = project
        self.modules = Path(os.environ["DRIFTCTL_CLIENTS"]).resolve() / "node_modules"

    def run_script(self, *script, prompt=PROMPT, options=(), env=None):
        with Model(script, self.call_for) as model:
            return self.run(model, prompt=prompt, options=options, env=env)

    def run(self, model, *, url=None, prompt=PROMPT, options=(), env=None):
        """Run the client against the model, or against `url` if a proxy is in front of the model."""
        command, client_env = self.command_and_env(url or model.url, prompt)
        with self.start([*command, *options], client_env | (env or {})) as process:
            stdout, stderr = process.communicate(timeout=240)
        return ClientResult(model.requests, process.returncode, stdout, stderr)

    @contextmanager
    def start(self, command, env, stdin=subprocess.DEVNULL):
        """Yield the client's process, and kill it if it is still running afterwards."""
        assert is_isolated(), "Clients run only under `python -m tests.clients.isolation`."
        (temporary := self.project.base / "tmp").mkdir(exist_ok=True)
        node = next(self.modules.glob("node-linux-*/bin"))
        common = {"PATH": f"{node}:/usr/bin:/bin", "SHELL": "/bin/bash", "TERM": "dumb", "TMPDIR": str(temporary)}
        streams = {"stdin": stdin, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        with subprocess.Popen(
            command, cwd=self.project.root, env=self.project.env | common | env, **streams
        ) as process:
            try:
                yield process
            finally:
                process.kill()

    def call_for(self, turn):
        if turn.write:
            return self.write(*turn.write)
        return self.shell(turn.shell) if turn.shell else None

    def _run_command(self, *words):
        """Run one of the client's own commands, which needs no model."""
        (program, *_), env = self.command_and_env("http://127.0.0.1:1", PROMPT)
        with self.start([program, *words], env) as process:
            output = process.communicate(timeout=120)
        assert process.returncode == 0, output

    def _read_config(self, name):
        path = self.project.home / name
        return path.read_text() if path.exists() else ""

    def _write_config(self, name, text):
        path = self.project.home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


class ClaudeCode(Client):
    agent = "claude-code"

    def command_and_env(self, url, prompt):
        program = next(self.modules.glob("@anthropic-ai/claude-code-linux-*/claude"))
        options = ["--output-format", "json", "--permission-mode", "acceptEdits", "--allowedTools", "Bash"]
        quiet = ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_AUTOUPDATER", "DISABLE_TELEMETRY")
        env = {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": KEY} | dict.fromkeys(quiet, "1")
        return [program, "-p", prompt, *options], env

    def install_plugin(self, repository):
        self._run_command("plugin", "marketplace", "add", repository)
        self._run_command("plugin", "install", "driftctl@driftctl")

    def shell(self, command):
        return Call("Bash", {"command": command})

    def write(self, path, content):
        return Call("Write", {"file_path": str(self.project.root / path), "content": content})

    def tokens(self, run):
        fields = ("inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens", "outputTokens")
        return sum(usage[field] for usage in run.events[-1]["modelUsage"].values() for field in fields)


class Codex(Client):
    """Codex in code mode, where the model calls its tools through JavaScript."""

    agent = "codex"
    can_be_stopped = False
    model = "gpt-6.2-sol"

    def command_and_env(self, url, prompt):
        settings = f"""
            model = "{self.model}"
            model_provider = "scripted"
            check_for_update_on_startup = false
            analytics.enabled = false
            feedback.enabled = false
            projects.{json.dumps(str(self.project.root))}.trust_level = "trusted"
            [model_providers.scripted]
            name = "scripted"
            base_url = "{url}/v1"
            wire_api = "responses"
            env_key = "SCRIPTED_KEY"
        """
        plugins = re.findall(
            r"(?m)^\[(?:marketplaces|plugins)\..*\n(?:\w.*\n)*", self._read_config(".codex/config.toml")
        )
        self._write_config(".codex/config.toml", "\n".join([settings, *plugins]))
        options = ["--json", "-s", "workspace-write", "--dangerously-bypass-hook-trust"]
        return [self.modules / "@openai/codex/bin/codex.js", "exec", *options, prompt], {"SCRIPTED_KEY": KEY}

    def install_plugin(self, repository):
        self._run_command("plugin", "marketplace", "add", repository)
        self._run_command("plugin", "add", "driftctl@driftctl")

    def shell(self, command):
        return self._call("exec_command", {"cmd": command})

    def write(self, path, content):
        lines = "".join(f"+{line}\n" for line in content.splitlines())
        return self._call("apply_patch", f"*** Begin Patch\n*** Add File: {path}\n{lines}*** End Patch\n")

    def tokens(self, run):
        usage = [event for event in run.events if event["type"] == "turn.completed"][-1]["usage"]
        return usage["input_tokens"] + usage["output_tokens"]

    def _call(self, tool, tool_input):
        return Call("exec", f"text(await tools.{tool}({json.dumps(tool_input)}))")


class CodexDirect(Codex):
    """Codex with the only model that calls its tools directly."""

    model = "gpt-5.5"

    def _call(self, tool, tool_input):
        return Call(tool, tool_input)


class Gemini(Client):
    agent = "gemini"

    def command_and_env(self, url, prompt):
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
            "telemetry": {"enabled": False},
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
        }
        settings |= json.loads(self._read_config(".gemini/settings.json") or "{}")
        self._write_config(".gemini/settings.json", json.dumps(settings))
        options = ["-m", "gemini-2.5-pro", "--approval-mode", "yolo", "--output-format", "stream-json"]
        env = {"GEMINI_API_KEY": KEY, "GOOGLE_GEMINI_BASE_URL": url, "GEMINI_CLI_TRUST_WORKSPACE": "true"}
        return [self.modules / "@google/gemini-cli/bundle/gemini.js", "-p", prompt, *options], env

    def install_plugin(self, repository):
        self._run_command("extensions", "install", repository, "--consent")

    def shell(self, command):
        return Call("run_shell_command", {"command": command})

    def write(self, path, content):
        return Call("write_file", {"file_path": str(self.project.root / path), "content": content})

    def tokens(self, run):
        return run.events[-1]["stats"]["total_tokens"]


class Pi(Client):
    agent = "pi"

    def command_and_env(self, url, prompt):
        model = {"id": "claude-sonnet-4-5", "reasoning": True}
        provider = {"baseUrl": url, "api": "anthropic-messages", "apiKey": KEY, "models": [model]}
        self._write_config(".pi/agent/models.json", json.dumps({"providers": {"scripted": provider}}))
        self._write_config(".pi/agent/settings.json", json.dumps({"compaction": {"keepRecentTokens": 1}}))
        program = self.modules / "@earendil-works/pi-coding-agent/dist/bundle/cli.js"
        options = ["--provider", "scripted", "--model", model["id"], "--approve", "--mode", "json"]
        return [program, *options, "-p", prompt], {"PI_OFFLINE": "1", "PI_TELEMETRY": "0"}

    def shell(self, command):
        return Call("bash", {"command": command})

    def write(self, path, content):
        return Call("write", {"path": path, "content": content})

    def tokens(self, run):
        messages = [event["message"] for event in run.events if event["type"] == "message_end"]
        return sum(message["usage"]["totalTokens"] for message in messages if message["role"] == "assistant")


class Opencode(Client):
    agent = "opencode"

    def command_and_env(self, url, prompt):
        provider = {"options": {"baseURL": f"{url}/v1", "apiKey": KEY}, "models": {"claude-sonnet-4-5": {}}}
        settings = {"model": "anthropic/claude-sonnet-4-5", "share": "disabled", "provider": {"anthropic": provider}}
        self._write_config(".config/opencode/opencode.json", json.dumps(settings))
        program = min(self.modules.glob("opencode-linux-*/bin/opencode"))
        features = ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD")
        env = {f"OPENCODE_DISABLE_{it}": "1" for it in features}
        env |= {"npm_config_offline": "true"}
        return [program, "run", "--format", "json", prompt], env

    def shell(self, command):
        return Call("bash", {"command": command, "description": "Run it"})

    def write(self, path, content):
        return Call("write", {"filePath": str(self.project.root / path), "content": content})

    def tokens(self, run):
        return sum(event["part"]["tokens"]["total"] for event in run.events if event["type"] == "step_finish")


class Copilot(Client):
    agent = "copilot"
    can_be_stopped = False

    def command_and_env(self, url, prompt):
        provider = {"BASE_URL": url, "TYPE": "anthropic", "API_KEY": KEY}
        env = {f"COPILOT_PROVIDER_{name}": value for name, value in provider.items()}
        env |= {"COPILOT_MODEL": "claude-sonnet-4.5", "COPILOT_AUTO_UPDATE": "false"}
        env |= {"COPILOT_OFFLINE": "true", "COPILOT_ALLOW_ALL": "true"}
        return [next(self.modules.glob("@github/copilot-linux-*/copilot")), "-p", prompt], env

    def shell(self, command):
        return Call("bash", {"command": command, "description": "Run it"})

    def write(self, path, content):
        return Call("create", {"path": str(self.project.root / path), "file_text": content})


CLIENTS = {
    "claude-code": ClaudeCode,
    "codex": Codex,
    "codex-direct": CodexDirect,
    "gemini": Gemini,
    "pi": Pi,
    "opencode": Opencode,
    "copilot": Copilot,
}
