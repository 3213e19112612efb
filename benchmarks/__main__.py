"""Run the benchmarks, and print their results as Markdown."""

import argparse
import os

from benchmarks import agents, analysis, gpu, neural, paper, product, scaling
from benchmarks.rows import COURSE_ROWS, PRODUCT_ROWS, ROWS
from jaxsigma.execution.blocks import get_environment_info
from jaxsigma.execution.workers import detect_local_hardware

# Whole commands are timed in other processes, which need their share of a GPU.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
parser.add_argument(
    "parts",
    nargs="*",
    metavar="PART",
    help="paper, product, course, neural, scaling, analysis, agents or gpu (default: all)",
)
parser.add_argument(
    "--rows", nargs="+", choices=ROWS, default=PRODUCT_ROWS, help="rows of the product part"
)
parser.add_argument("--plot", metavar="FILE", help="where to draw the product part")
options = parser.parse_args()
parts = {
    "paper": paper.generate_report(),
    "product": product.generate_report(options.rows, options.plot),
    "course": product.generate_report(COURSE_ROWS, None),
    "neural": neural.generate_report(),
    "analysis": analysis.generate_report(),
    "agents": agents.generate_report(),
    "scaling": scaling.generate_report(),
    "gpu": gpu.generate_report(),
}
if unknown := set(options.parts) - parts.keys():
    parser.error(f"unknown part {unknown.pop()}")

worker_count = detect_local_hardware().workers
print(f"{get_environment_info()}, {worker_count} workers. Times per step are wall-clock ns.\n")
for name in options.parts or parts:
    for text in parts[name]:
        print(text, end="\n\n", flush=True)
