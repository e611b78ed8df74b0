"""A valid scheduler behind an adapter with one habit: python unruly.py HABIT [ARGUMENT...]

A habit is given the right reply to each message, and sends what it likes. Unless its name starts
with ``hello``, the program has answered hello properly by then.
"""

import json
import os
import signal
import subprocess
import sys
import time
from itertools import count

LAST_WORDS = "the last words on stderr"
HELLO = {"protocol": 1, "contracts": ["scheduler"]}
_turns = count()


def write(data):
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()


def send(reply):
    write(json.dumps(reply).encode() + b"\n")


def log(text):
    print(text, file=sys.stderr, flush=True)


def nested(levels):
    return json.loads("[" * levels + "]" * levels)


def forever(data):
    while True:
        write(data)


def stall():
    time.sleep(600)


def sends_twice(reply):
    send(reply)
    send(reply)


def dies_in_mid_reply(reply):
    write(b'{"results": [nu')
    sys.exit(3)


def closes_stdout(reply):
    os.close(1)
    stall()


def floods_stderr(reply):
    log("noise\n" * 50_000)
    send(reply)


def floods_stderr_and_dies(reply):
    log("noise\n" * 50_000 + "\x1b[2J" + "x" * 1000 + "\n" + LAST_WORDS)
    sys.exit(3)


def wears_out(reply):
    if next(_turns) == 3:
        sys.exit(3)
    send(reply)


def stays_busy(reply):
    """Once a request is left pending, every later message gets an error."""
    if os.environ.get("LEFT_PENDING"):
        log(f"{time.time()} still busy")
        reply = {"error": "still busy"}
    elif not any(reply["results"]):
        os.environ["LEFT_PENDING"] = "yes"
    send(reply)


def slow(reply):
    time.sleep(0.2)
    send(reply)


def in_pieces(reply):
    line = b"\xef\xbb\xbf " + json.dumps(reply, ensure_ascii=False).encode() + b"\r\n"
    for start in range(0, len(line), 7):
        write(line[start : start + 7])


def hello_slowly(reply):
    time.sleep(1.5)
    send(reply)


def hello_stops_reading(reply):
    send(reply)
    stall()


def hello_closes_stdin(reply):
    os.close(0)
    send(reply)
    stall()


def hello_records_arguments(reply):
    with open("arguments.json", "w") as file:
        json.dump(sys.argv[2:], file)
    send(reply)


def hello_has_offspring(reply):
    """Its child holds its pipes, neither leaves when asked, and both hold a lock on a file."""
    import fcntl

    if reply == HELLO:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        lock = os.open("alive", os.O_CREAT | os.O_RDWR)
        fcntl.flock(lock, fcntl.LOCK_SH)
        sleeper = [sys.executable, "-S", "-c", "import time; time.sleep(600)"]
        subprocess.Popen(sleeper, pass_fds=[lock])
        send(reply)
    else:
        open("asked", "w").close()
        HABITS[sys.argv[2]](reply)


HABITS = {
    "hello_dies": lambda reply: sys.exit(3),
    "hello_unflushed": lambda reply: sys.stdout.buffer.write(json.dumps(reply).encode() + b"\n"),
    "hello_banner": lambda reply: write(b"Listening on stdin\n"),
    "hello_json_log": lambda reply: send({"level": 30, "msg": "started"}),
    "hello_version_2": lambda reply: send(HELLO | {"protocol": 2}),
    "hello_version_true": lambda reply: send(HELLO | {"protocol": True}),
    "hello_no_contracts": lambda reply: send({"protocol": 1}),
    "hello_other_contracts": lambda reply: send(HELLO | {"contracts": ["async", "queue", 7]}),
    "hello_error": lambda reply: send({"error": "what is hello?"}),
    "behaves": send,
    "dies": lambda reply: sys.exit(3),
    "leaves": lambda reply: sys.exit(0),
    "is_killed": lambda reply: os.kill(os.getpid(), signal.SIGKILL),
    "stalls": lambda reply: stall(),
    "omits_newline": lambda reply: write(json.dumps(reply).encode()),
    "logs": lambda reply: write(b"got a message\n"),
    "logs_json": lambda reply: send({"level": 30, "msg": "got a message"}),
    "pretty_prints": lambda reply: write(json.dumps(reply, indent=2).encode() + b"\n"),
    "sends_latin_1": lambda reply: write(b'{"results": ["\xe9"]}\n'),
    "sends_bare_array": lambda reply: send(reply["results"]),
    "omits_nulls": lambda reply: send({"results": list(filter(None, reply["results"]))}),
    "adds_a_result": lambda reply: send({"results": [*reply["results"], None]}),
    "never_ends_a_line": lambda reply: forever(b"x" * 2**20),
    "never_stops": lambda reply: forever(json.dumps(reply).encode() + b"\n"),
    "nests_32": lambda reply: send(reply | {"error": None, "extra": nested(31)}),
    "nests_33": lambda reply: send(reply | {"extra": nested(32)}),
    "replies_error": lambda reply: send({"error": "queue is full"}),
} | {
    habit.__name__: habit
    for habit in (
        *(sends_twice, dies_in_mid_reply, closes_stdout, floods_stderr, floods_stderr_and_dies),
        *(wears_out, stays_busy, slow, in_pieces, hello_slowly),
        *(hello_stops_reading, hello_closes_stdin, hello_records_arguments, hello_has_offspring),
    )
}


def main(habit):
    sys.path.insert(0, os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
    log(LAST_WORDS)
    from corpus.schedulers.base import Scheduler
    from corpus.serve import reply_to

    # Buffered, whatever PYTHONUNBUFFERED says.
    sys.stdout = open(1, "w", closefd=False)  # noqa: SIM115
    for line in sys.stdin:
        reply = json.loads(reply_to(line, {"scheduler": Scheduler}))
        (HABITS[habit] if reply != HELLO or habit.startswith("hello") else send)(reply)


if __name__ == "__main__":
    main(sys.argv[1])
