"""Prepares what a trial needs before it opens: its parts, and the servers that work on them."""

import shutil
from contextlib import ExitStack

from thinkingbox_data.systems.masking import variable_values
from thinkingbox_data.systems.parts.database import DatabasePart
from thinkingbox_data.systems.parts.part import Part
from thinkingbox_data.systems.parts.templates import Templates
from thinkingbox_data.systems.placeholders import as_texts, names_in, task_values
from thinkingbox_data.systems.servers.mirror import Mirror
from thinkingbox_data.systems.servers.ports import free_port
from thinkingbox_data.systems.servers.trial_server import TrialServer
from thinkingbox_data.tasks import Task


class TrialCopy:
    """One trial's parts and servers. The servers do not run until `start_servers` is called. Its methods block."""

    def __init__(self, task: Task, templates: Templates, mirror: Mirror | None) -> None:
        scenario, files = templates.scenario, templates.files
        values, variables = task_values(scenario, task), variable_values(files.home)
        self.task_placeholders = as_texts(values)
        self.placeholders = dict(self.task_placeholders)
        self.parts: list[Part] = []
        self.servers: list[TrialServer] = []
        with ExitStack() as cleanup:
            for part in templates.parts(task, values):
                cleanup.callback(part.close)
                self.parts.append(part)
                self.placeholders |= part.placeholders
            folder = files.folder
            if mirror:
                cleanup.callback(shutil.rmtree, root := files.scratch.new_folder(), ignore_errors=True)
                folder = mirror.build(root, self.placeholders)
            for name, settings in scenario.servers.items():
                port = {"port": str(cleanup.enter_context(free_port()))} if "port" in names_in(*settings.texts) else {}
                settings = files.runnable(settings)
                server = TrialServer(name, settings, self.placeholders | port, variables, folder, files.scratch)
                cleanup.callback(server.stop)
                self.servers.append(server)
            self._cleanup = cleanup.pop_all()
        self.database = next((part.live for part in self.parts if isinstance(part, DatabasePart)), None)

    def start_servers(self) -> None:
        for server in self.servers:
            server.start()

    def close(self) -> None:
        self._cleanup.close()
