"""Imported once by the process that commands are forked from."""

import gc
import importlib
import pkgutil

import evals
from evals.models.via_litellm import load_litellm
from evals.present.html import templating
from evals.scoring.expected.rules import check_answer
from tests.support.warming import warm_up

# What litellm imports during its first call takes several times as long as a command.
LATE = [
    "litellm._service_logger",
    "litellm.litellm_core_utils.logging_callback_manager",
    "litellm.llms.github_copilot.per_user_auth",
    "litellm.proxy.openai_files_endpoints.common_utils",
    "litellm.proxy.spend_tracking.savings",
]

gc.set_threshold(50_000)
load_litellm()
ours = [m.name for m in pkgutil.walk_packages(evals.__path__, "evals.") if "__main__" not in m.name]
for name in ("text_to_num", "openai.resources", *LATE, *ours):
    importlib.import_module(name)
templates = templating._environment()
for name in templates.list_templates():
    templates.get_template(name)
for expected in ("5", "ok"):  # which compiles the rules' patterns
    check_answer(evals.Task(id="any", input="What is it?"), "It is 5, ok.", [expected])
warm_up()
