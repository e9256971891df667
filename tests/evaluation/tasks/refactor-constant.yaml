goal: tax.py has the number 0.25 twice. Put it in a constant named RATE, and use that in both functions.
files:
  tax.py: |
    def tax(net):
        return net * 0.25


    def gross(net):
        return net + net * 0.25
visible: |
  import tax
  assert tax.RATE == 0.25 and tax.tax(100) == 25 and tax.gross(100) == 125
hidden: |
  import tax
  tax.RATE = 0.5
  assert tax.tax(8) == 4 and tax.gross(8) == 12
solution:
  tax.py: |
    RATE = 0.25


    def tax(net):
        return net * RATE


    def gross(net):
        return net + net * RATE
