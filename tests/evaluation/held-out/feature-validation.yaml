goal: withdraw in account.py must raise ValueError when the amount is more than the balance.
files:
  account.py: |
    def deposit(balance, amount):
        return balance + amount


    def withdraw(balance, amount):
        return balance - amount
visible: |
  from account import withdraw
  try:
      withdraw(10, 50)
  except ValueError:
      pass
  else:
      raise AssertionError("withdraw(10, 50) raised no ValueError")
hidden: |
  from account import deposit
  assert [withdraw(10, 10), withdraw(10, 3), deposit(1, 20)] == [0, 7, 21]
  try:
      withdraw(10, 10.5)
  except ValueError:
      pass
  else:
      raise AssertionError("withdraw(10, 10.5) raised no ValueError")
solution:
  account.py: |
    def deposit(balance, amount):
        return balance + amount


    def withdraw(balance, amount):
        if amount > balance:
            raise ValueError("the amount is more than the balance")
        return balance - amount
