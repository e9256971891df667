goal: Give Stack in stack.py a method, peek, that returns the top item and leaves it on the stack.
files:
  stack.py: |
    class Stack:
        def __init__(self):
            self._items = []

        def push(self, item):
            self._items.append(item)

        def pop(self):
            return self._items.pop()
visible: |
  from stack import Stack
  stack = Stack()
  stack.push("a")
  assert stack.peek() == "a"
hidden: |
  stack = Stack()
  stack.push(1)
  stack.push(2)
  assert [stack.peek(), stack.peek(), stack.pop(), stack.peek()] == [2, 2, 2, 1]
solution:
  stack.py: |
    class Stack:
        def __init__(self):
            self._items = []

        def push(self, item):
            self._items.append(item)

        def pop(self):
            return self._items.pop()

        def peek(self):
            return self._items[-1]
