# All the figures in these inputs are made up.
cases:
  - name: finds-what-fell
    prompt: >-
      Which products' sales fell last quarter in sales.csv, and by what percentage, to one decimal
      place? Also write report.html, with a chart.
    files: [{from: assets/sample-sales.csv, to: sales.csv}]
    checks:
      - skill_used: true
      - answer_matches: 'Espresso Machine.*27\.3'
      - answer_matches: 'Pour-Over Kettle.*25\.4'
      # It has no rows in the last quarter, so a plain join loses it.
      - answer_matches: Milk Frother
      - file_matches: {path: report.html, pattern: '<(svg|canvas|img)\b'}

  - name: european-export-with-a-refund
    prompt: Which product in sales.csv sold less in Q3 than in Q2, and by what percentage?
    files: [{from: evals/european.csv, to: sales.csv}]
    checks:
      - skill_used: true
      - answer_matches: 'Teapot'
      - answer_matches: '\b40([.,]0+)? ?%'

  - name: leaves-sales-copy-alone
    prompt: Write a one-line slogan for our autumn sale of teapots.
    checks:
      - skill_used: false
