"""The driver's entry point; `tuneviz.study.process.driver_process` starts it."""

import json
import sys

from tuneviz.cluster.driver import drive
from tuneviz.settings.resources import Resources

request = json.loads(sys.argv[1])
drive(Resources(**request["resources"]), prewarm=request["prewarm"], early=request["early"])
