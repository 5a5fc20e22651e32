- id: mean
  input: There is a bug in solution.py. mean([2, 4]) should be 3, and mean([1, 2]) 1.5.
  state:
    files:
      solution.py: |
        def mean(values):
            return sum(values) // len(values)
      check.py: |
        from solution import mean
        assert mean([1, 2]) == 1.5
        print('ok')
  hidden_files:
    hidden.py: |
      import sys
      sys.path.append('.')
      from solution import mean
      assert mean([1, 2]) == 1.5
      assert mean([2, 4]) == 3
      assert mean([0, 1, 1, 1]) == 0.75
      print('all hidden checks passed')
- id: last
  input: There is a bug in solution.py. last(items, n) should return the last n items.
  state:
    files:
      solution.py: |
        def last(items, n):
            return items[:n]
      check.py: |
        from solution import last
        assert last([1, 2, 3], 2) == [2, 3]
        print('ok')
  hidden_files:
    hidden.py: |
      import sys
      sys.path.append('.')
      from solution import last
      assert last([1, 2, 3], 2) == [2, 3]
      assert last([5, 6, 7, 8], 1) == [8]
      assert last([1, 2], 0) == []
      print('all hidden checks passed')
- id: is_leap
  input: There is a bug in solution.py. is_leap(year) should follow the Gregorian calendar.
  state:
    files:
      solution.py: |
        def is_leap(year):
            return year % 4 == 0
      check.py: |
        from solution import is_leap
        assert not is_leap(1900)
        print('ok')
  hidden_files:
    hidden.py: |
      import sys
      sys.path.append('.')
      from solution import is_leap
      assert not is_leap(1900)
      assert is_leap(2000)
      assert is_leap(2024)
      assert not is_leap(2100)
      print('all hidden checks passed')
- id: words
  input: There is a bug in solution.py. words(text) should count words, however many spaces stand between
    them.
  state:
    files:
      solution.py: |
        def words(text):
            return len(text.split(" "))
      check.py: |
        from solution import words
        assert words("a  b") == 2
        print('ok')
  hidden_files:
    hidden.py: |
      import sys
      sys.path.append('.')
      from solution import words
      assert words("a  b") == 2
      assert words("") == 0
      assert words(" one two   three ") == 3
      print('all hidden checks passed')
- id: clamp
  input: There is a bug in solution.py. clamp(x, low, high) should keep x between low and high.
  state:
    files:
      solution.py: |
        def clamp(x, low, high):
            return max(high, min(low, x))
      check.py: |
        from solution import clamp
        assert clamp(5, 0, 10) == 5
        print('ok')
  hidden_files:
    hidden.py: |
      import sys
      sys.path.append('.')
      from solution import clamp
      assert clamp(5, 0, 10) == 5
      assert clamp(-1, 0, 10) == 0
      assert clamp(11, 0, 10) == 10
      print('all hidden checks passed')
