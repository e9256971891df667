goal: add a --reverse flag to sortwords.py that sorts Z to A
files:
  sortwords.py: |
    import argparse


    def main(argv=None):
        parser = argparse.ArgumentParser(description="Sorts words, ignoring case.")
        parser.add_argument("words", nargs="+")
        parser.add_argument("--separator", default=" ")
        args = parser.parse_args(argv)
        print(args.separator.join(sorted(args.words, key=str.lower)))


    if __name__ == "__main__":
        main()
visible: |
  import subprocess, sys
  ran = subprocess.run([sys.executable, "sortwords.py", "--reverse", "a", "b"], capture_output=True, text=True)
  assert ran.stdout.strip() == "b a", ran.stdout + ran.stderr
hidden: |
  def output(*arguments):
      return subprocess.check_output([sys.executable, "sortwords.py", *arguments], text=True).strip()
  assert output("B", "c", "a") == "a B c"
  assert output("B", "c", "a", "--reverse", "--separator", ",") == "c,B,a"
solution:
  sortwords.py: |
    import argparse


    def main(argv=None):
        parser = argparse.ArgumentParser(description="Sorts words, ignoring case.")
        parser.add_argument("words", nargs="+")
        parser.add_argument("--separator", default=" ")
        parser.add_argument("--reverse", action="store_true")
        args = parser.parse_args(argv)
        print(args.separator.join(sorted(args.words, key=str.lower, reverse=args.reverse)))


    if __name__ == "__main__":
        main()
