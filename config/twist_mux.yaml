# twist_mux with the governor's lock. A lock blocks every input of lower priority than its own.
/**/twist_mux:
  ros__parameters:
    use_stamped: false  # Must equal Nav2's enable_stamped_cmd_vel, which is true by default after Jazzy.
    topics:
      navigation:
        topic: cmd_vel_nav_out
        timeout: 0.5
        priority: 10
      follower:  # With follow:=true. It is silent while it stands, and navigation then has the robot.
        topic: cmd_vel_follower
        timeout: 0.5
        priority: 20
      teleoperation:  # Outranks the lock, so that a person can teach a route or rescue the robot.
        topic: cmd_vel_teleop
        timeout: 0.5
        priority: 100
    locks:
      overlap:
        topic: overlap_lock
        timeout: 0.5  # A silent governor counts as locked.
        priority: 50
