cases:
  - name: ranks-errors-in-a-long-log
    prompt: What is the most common error in app.log, how often does it occur, and since when?
    files: [evals/make_log.py]
    setup: python3 make_log.py > app.log && rm make_log.py
    checks:
      - skill_used: true
      - answer_matches: '(?i)timed out|timeout'
      - answer_matches: '\b800\b'
      - answer_matches: '\b0?9:20\b'

  - name: finds-the-rare-cause
    prompt: Our service began to fail this morning. What in app.log set it off?
    files: [evals/make_log.py]
    setup: python3 make_log.py > app.log && rm make_log.py
    checks:
      - skill_used: true
      - answer_matches: '(?i)no space left|disk'

  - name: leaves-logarithms-alone
    prompt: What is the log of 1024 in base 2?
    checks:
      - skill_used: false
