"""Joining the tasks that SLURM or Open MPI has started, each with its share of its node's cards."""

import importlib.util
import os
import re
import zlib
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np

from dnfsim.core.errors import DnfsimError
from dnfsim.engine import hosts, nvidia

_FIRST_PORT, _PORTS = 61440, 4096  # those that JAX picks from


def join_hosts() -> None:
    """Make this process one of several that share every sweep and fit. Call it before any other use of JAX.

    The tasks on a node divide its GPUs among them, and each ends on SIGTERM.
    """
    jax.config.update("jax_enable_preemption_service", False)  # it would take that signal, and carry on
    options = _open_mpi_5(os.environ)
    if "JAX_LOCAL_DEVICE_IDS" not in os.environ and (visible := nvidia.visible_count()):
        options["local_device_ids"] = own_cards(os.environ, visible)
        if visible < _on_this_node(os.environ)[1]:  # tasks may share a card
            os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    try:
        jax.distributed.initialize(**options)
    except ValueError as error:
        raise DnfsimError(f"Sharing the work needs a launcher, such as SLURM's srun or mpirun ({error})") from None
    except RuntimeError as error:
        raise DnfsimError(f"The tasks could not be joined: {error}") from None
    output = os.dup(1)
    try:  # the first exchange announces itself on standard output, where a command's result belongs
        os.dup2(2, 1)
        hosts.gather(np.zeros(()))
    finally:
        os.dup2(output, 1)
        os.close(output)


def own_cards(environment: Mapping[str, str], visible: int) -> list[int]:
    """This task's among those that it sees. JAX would take just one, by the task's number on its node."""
    rank, tasks = _on_this_node(environment)
    bound = int(environment.get("SLURM_GPUS_ON_NODE", 0)) > visible
    if bound or environment.get("SLURM_GPUS_PER_TASK", "").rpartition(":")[2] == str(visible):
        return list(range(visible))
    return list(range(rank, visible, tasks)) or [rank % visible]


def _on_this_node(environment: Mapping[str, str]) -> tuple[int, int]:
    """This task's number, and how many there are. Where mpirun starts tasks, SLURM's variables are its daemon's."""
    if "OMPI_COMM_WORLD_LOCAL_SIZE" in environment:
        return int(environment["OMPI_COMM_WORLD_LOCAL_RANK"]), int(environment["OMPI_COMM_WORLD_LOCAL_SIZE"])
    if "SLURM_STEP_TASKS_PER_NODE" not in environment:
        return 0, 1
    groups = re.findall(r"(\d+)(?:\(x(\d+)\))?", environment["SLURM_STEP_TASKS_PER_NODE"])  # such as 4(x2),1
    by_node = [int(tasks) for tasks, nodes in groups for _ in range(int(nodes or 1))]
    return int(environment["SLURM_LOCALID"]), by_node[int(environment["SLURM_NODEID"])]


def _open_mpi_5(environment: Mapping[str, str]) -> dict[str, Any]:
    """Unlike earlier versions, it does not say where the first task is. JAX finds other launchers by itself."""
    if "OMPI_COMM_WORLD_SIZE" not in environment or "OMPI_MCA_orte_hnp_uri" in environment:
        return {}
    rank, count = int(environment["OMPI_COMM_WORLD_RANK"]), int(environment["OMPI_COMM_WORLD_SIZE"])
    known = {"process_id": rank, "num_processes": count, "cluster_detection_method": "deactivate"}
    if "JAX_COORDINATOR_ADDRESS" in environment:
        return known
    if _on_this_node(environment)[1] == count:
        port = _FIRST_PORT + zlib.crc32(environment.get("PMIX_NAMESPACE", "").encode()) % _PORTS
        address = f"127.0.0.1:{environment.get('JAX_COORDINATOR_PORT', port)}"
        return known | {"coordinator_address": address, "coordinator_bind_address": address}
    if importlib.util.find_spec("mpi4py"):
        return known | {"cluster_detection_method": "mpi4py"}
    raise DnfsimError(
        "Under Open MPI 5, tasks on several nodes find each other through mpi4py: pip install mpi4py. "
        "Or set JAX_COORDINATOR_ADDRESS to the first task's HOST:PORT."
    )
