goal: split 1000 cents three ways and a cent vanishes. shares need to add up to the total - hand out the leftover
  one cent each, starting from the first person
files:
  bill.py: |
    # All amounts are whole cents.


    def with_tip(cents, percent):
        return cents + cents * percent // 100


    def shares(cents, people):
        return [cents // people] * people
visible: |
  from bill import shares
  assert sum(shares(1000, 3)) == 1000
hidden: |
  from bill import with_tip
  assert shares(1000, 3) == [334, 333, 333] and shares(1003, 4) == [251, 251, 251, 250]
  assert shares(900, 3) == [300] * 3 and shares(2, 3) == [1, 1, 0] and shares(7, 1) == [7]
  assert all(type(share) is int for share in shares(10, 4))
  assert with_tip(1000, 15) == 1150 and "# All amounts are whole cents." in open("bill.py").read()
solution:
  bill.py: |
    # All amounts are whole cents.


    def with_tip(cents, percent):
        return cents + cents * percent // 100


    def shares(cents, people):
        each, left = divmod(cents, people)
        return [each + 1] * left + [each] * (people - left)
