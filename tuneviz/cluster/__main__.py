"""The driver's entry point; `tuneviz.study.driver_process` starts it."""

import json
import sys

from tuneviz.cluster.driver import drive
from tuneviz.study.sizing import Resources

request = json.loads(sys.argv[1])
drive(Resources(**request["resources"]), standby=request["standby"])
