"""Runs mini-swe-agent on one goal in the current folder, with its own prompts. It needs that package's environment."""

import sys
from pathlib import Path

import yaml
from minisweagent.agents.default import DefaultAgent
from minisweagent.config import builtin_config_dir
from minisweagent.environments.extra.bubblewrap import BubblewrapEnvironment, BubblewrapEnvironmentConfig
from minisweagent.models.litellm_textbased_model import LitellmTextbasedModel

goal, model_name, steps, trajectory = sys.argv[1:]
# Its prompts for models without tool calls, which is the counterpart of rooroo's constrained mode.
config = yaml.safe_load((builtin_config_dir / "mini_textbased.yaml").read_text())
config["model"]["model_kwargs"]["timeout"] = 7200  # a slow model on a busy machine must not be asked twice

# Its own sandbox, less the network and our environment, and with this Python.
sandbox = ["--unshare-net", "--unshare-pid", "--die-with-parent", "--cap-drop", "ALL", "--clearenv"]
sandbox += BubblewrapEnvironmentConfig().wrapper_args
sandbox += ["--ro-bind", sys.base_prefix, sys.base_prefix, "--setenv", "PATH", f"{sys.base_prefix}/bin:/usr/bin:/bin"]

agent = DefaultAgent(
    LitellmTextbasedModel(model_name=model_name, cost_tracking="ignore_errors", **config["model"]),
    BubblewrapEnvironment(cwd=str(Path.cwd()), wrapper_args=sandbox, **config["environment"]),
    system_template=config["agent"]["system_template"],
    instance_template=config["agent"]["instance_template"],
    step_limit=int(steps),
    output_path=trajectory,
)
agent.run(goal)
