"""Run a command, and print its wall time in seconds and its peak memory in GB. TIME_LIMIT stops it."""

import os
import resource
import signal
import subprocess
import sys
import threading
import time

start = time.perf_counter()
process = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL, start_new_session=True)
timer = threading.Timer(float(os.environ.get("TIME_LIMIT", 86_400)), os.killpg, (process.pid, signal.SIGKILL))
timer.start()
status = process.wait()
timer.cancel()
seconds = time.perf_counter() - start
unit = 1 if sys.platform == "darwin" else 1024
print(seconds, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * unit / 1e9)
sys.exit(status if seconds < timer.interval else 0)
