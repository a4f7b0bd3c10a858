# Each team's score in each hour of a game: a running total every minute, the total when the hour is over, and a
# correction for each score that comes up to ten minutes late. Scores that are later still go to a file of their own.
#
#   cofferdam run examples/leaderboard/pipeline.yaml
pipeline:
  transforms:
    - type: TestStream
      name: Scores
      config:
        timestamp_field: at
        events:
          - elements:
              - {team: red, points: 3, at: "2026-05-01T12:05:00Z"}
              - {team: blue, points: 4, at: "2026-05-01T12:06:00Z"}
          - processing_time: 1m # an early pane for each team
          - elements: [{team: red, points: 2, at: "2026-05-01T12:40:00Z"}]
          - watermark: "2026-05-01T13:00:00Z" # the on-time panes
          - elements: [{team: blue, points: 5, at: "2026-05-01T12:58:00Z"}] # a late pane
          - watermark: "2026-05-01T13:10:00Z" # the window closes
          - elements: [{team: red, points: 9, at: "2026-05-01T12:59:00Z"}]

    - type: Combine
      name: Totals
      input: Scores
      windowing:
        type: fixed
        size: 1h
        trigger:
          type: AfterWatermark
          early: {type: AfterProcessingTime, delay: 1m}
          late: {type: AfterCount, count: 1}
        accumulation_mode: accumulating
        allowed_lateness: 10m
      config:
        group_by: team
        combine: {points: sum}
        late_output: too_late

    - type: chain
      name: Publish
      input: Totals
      transforms:
        - type: ExtractWindowingInfo
          config: {fields: {hour: window_start, pane: pane_info}}
        - type: Select
          config: {fields: {hour: hour, team: team, points: points, timing: pane.timing}}
        - type: WriteToCsv
          config: {path: "{{ out | default('out') }}/board.csv"}

    - type: WriteToCsv
      input: Totals.too_late
      config: {path: "{{ out | default('out') }}/too_late.csv"}
