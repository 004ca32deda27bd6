# Every parameter, at its default. Copy this file, edit it, and launch with params_file:=YOUR_COPY.

/**/perception:
  ros__parameters:
    # The keyframe map. Empty starts with no keyframes, for teaching.
    map: ""
    # The model folder. Empty means the default model.
    model: ""
    # Where the model runs. auto takes the best that works. One of auto, tensorrt, cuda, cpu.
    device: "auto"
    # CPU threads for the model. 0 means one for each core, up to four. A whole number from 0 to 256.
    threads: 0
    # Keyframes published for each frame, up to the model's shortlist. A whole number from 1 to 64.
    pairs: 5
    # The most frames a second to work on, of 4 or more. 0 means all. A number from 0.0 to 1000.0.
    max_rate: 0.0
    # The bits that a 16-bit camera uses. 0 goes by the brightest pixel so far. A whole number from 0 to 16.
    bit_depth: 0
    # Call unchanging pixels STALE. Turn it off for noiseless simulators.
    detect_frozen: true
    # Call strange pictures UNFAMILIAR. Blank ones always are.
    detect_unfamiliar: true
    # The share of ordinary frames that may be called UNFAMILIAR. A number from 0.001 to 0.5.
    false_alarm_rate: 0.025
    # While teaching, keep a frame that shares less than this with the last keyframe. A number from 0.1 to
    # 0.99.
    keyframe_overlap: 0.7
    # The frame of the markers. Empty means that of the map's poses, or else map.
    marker_frame: ""

/**/calibration:
  ros__parameters:
    # The perception node's model folder. Empty means the default model.
    model: ""
    # How often an interval should hold the true overlap. A number from 0.01 to 0.9999. Can change while
    # running.
    coverage: 0.9
    # How the two tables make an interval. One of set, cluster, band, matched. Can change while running.
    method: "band"
    # Seconds between a frame's stamp and ROS time beyond which it is STALE. A number from 0.01 to 3600.0. Can
    # change while running.
    max_age: 0.5
    # Seconds without input after which STALE is published. A number from 0.01 to 3600.0. Can change while
    # running.
    timeout: 0.35
    # Let feedback narrow the intervals too. Safe only if it never goes missing on hard frames.
    feedback_narrows: false

/**/governor:
  ros__parameters:
    # At this lower bound and under, the limit is min_percent. A number from 0.0 to 1.0. Can change while
    # running.
    slow_below: 0.2
    # At this lower bound and over, the limit is 100%. A number from 0.0 to 1.0. Can change while running.
    full_above: 0.5
    # The lowest limit. Under about 20%, Nav2 starts recoveries. A number from 1.0 to 100.0. Can change while
    # running.
    min_percent: 25.0
    # Seconds for which a low limit holds before it rises. A number from 0.0 to 60.0. Can change while
    # running.
    hold: 0.5
    # Percentage points a second by which the limit may rise. A number from 0.1 to 1000.0. Can change while
    # running.
    rise: 100.0
    # With a lower bound under this, the view is poor, or the robot lost. A number from 0.0 to 1.0. Can change
    # while running.
    lock_below: 0.1
    # It is lost if the upper bound is then no more than this. A number from 0.0 to 1.0. Can change while
    # running.
    lost_below: 0.35
    # Seconds of being lost, of a bad status or of silence that lock. A number from 0.01 to 60.0. Can change
    # while running.
    lock_after: 1.0
    # Metres that the robot may creep on with a poor view. A number from 0.0 to 100.0. Can change while
    # running.
    creep_distance: 2.0
    # The lowest limit for a poor view on a stretch that was poor while teaching. A number from 1.0 to 100.0.
    # Can change while running.
    crossing_percent: 50.0
    # The robot's top speed in m/s, or 0 if unknown: for limits in m/s, and to count a creep with no odometry.
    # A number from 0.0 to 100.0. Can change while running.
    max_speed: 0.0
    # Act on intervals from a method whose coverage is not proven.
    accept_unproven: false
    # A learnt speed policy, which may slow the robot further. Empty means the rule alone.
    policy: ""
    # The perception node's map, which a policy looks ahead in.
    map: ""
    # The topics of other speed limits, one for each source, between spaces.
    limit_topics: "site_speed_limit route_speed_limit"
    # The velocity that the base obeys. Whatever reaches it unlocked is reported.
    base_topic: "cmd_vel"

/**/follower:
  ros__parameters:
    # The speed in m/s at a limit of 100%. A number from 0.01 to 5.0.
    max_speed: 0.5
    # The turning rate in rad/s at a limit of 100%. A number from 0.05 to 5.0.
    max_turn_rate: 1.0
    # Publish TwistStamped and not Twist. It must equal twist_mux's use_stamped.
    stamped: false
