"""Every private name of Ray that tuneviz uses. A contract test holds Ray to each of them."""

from typing import Any


def start_lean() -> None:
    """Keep a local Ray from starting three processes that a study has no use for.

    One of them, the API server, asks cloud metadata addresses who hosts it, even with the
    dashboard and usage statistics off.
    """
    from ray._private.node import Node

    for name in "start_api_server", "start_monitor", "start_log_monitor":
        getattr(Node, name)  # raises if Ray has renamed it, in place of starting it after all
        setattr(Node, name, lambda *_, **__: None)


def treat_losses_as_deaths() -> None:
    """Have Tune replace a worker that Ray killed for its memory, or whose result was lost with
    its node. Tune knows neither error, and would give up the whole run."""
    from ray.air.execution._internal.actor_manager import RayActorManager
    from ray.exceptions import RayActorError, RayTaskError

    original = RayActorManager._actor_task_failed

    def task_failed(self: Any, tracked_actor_task: Any, exception: Exception) -> None:
        if not isinstance(exception, RayActorError | RayTaskError):
            exception = RayActorError(error_msg=str(exception).partition("\n")[0])
        original(self, tracked_actor_task, exception)

    RayActorManager._actor_task_failed = task_failed


def actor_of(trial: Any) -> Any:
    return trial.temporary_state.ray_actor


def step(controller: Any, trial: Any) -> None:
    """Have Tune run one more step of a trial that its scheduler left waiting with NOOP."""
    controller = controller._tune_controller
    # Until a trial ends Tune holds on to the future of every step, and so to every state.
    controller._actor_manager.clear_actor_task_futures(controller._trial_to_actor[trial])
    controller._schedule_trial_train(trial)
