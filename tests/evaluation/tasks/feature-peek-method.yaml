goal: Could you add a peek() method to PrintQueue? It should return the job that's up next without taking it off
  the queue, or None if nothing is waiting. Thanks!
files:
  spool.py: |
    class PrintQueue:
        """Jobs leave in the order in which they came."""

        def __init__(self):
            self._jobs = []

        def submit(self, job):
            self._jobs.append(job)

        def take(self):
            return self._jobs.pop(0)

        def __len__(self):
            return len(self._jobs)
visible: |
  from spool import PrintQueue
  queue = PrintQueue()
  queue.submit("map.pdf")
  assert queue.peek() == "map.pdf"
hidden: |
  from spool import PrintQueue
  queue = PrintQueue()
  assert queue.peek() is None
  queue.submit("a")
  queue.submit("b")
  assert queue.peek() == queue.peek() == "a" and len(queue) == 2
  assert queue.take() == "a" and queue.peek() == "b"
  assert "Jobs leave in the order" in PrintQueue.__doc__
solution:
  spool.py: |
    class PrintQueue:
        """Jobs leave in the order in which they came."""

        def __init__(self):
            self._jobs = []

        def submit(self, job):
            self._jobs.append(job)

        def take(self):
            return self._jobs.pop(0)

        def peek(self):
            return self._jobs[0] if self._jobs else None

        def __len__(self):
            return len(self._jobs)
