# Merge these into your Nav2 parameters. The governor must be the only publisher on speed_limit.
controller_server:
  ros__parameters:
    speed_limit_topic: speed_limit

# Only if the site has speed zones: they go to the governor, which publishes the stricter limit.
global_costmap:
  global_costmap:
    ros__parameters:
      speed_filter:
        plugin: nav2_costmap_2d::SpeedFilter
        speed_limit_topic: /site_speed_limit  # Under a namespace: /NAMESPACE/site_speed_limit

# Nav2's last stage feeds twist_mux, so that the lock stops recoveries too. Remap any other node that
# publishes on cmd_vel, such as a docking server or, with no collision monitor, the smoother and behaviours.
collision_monitor:
  ros__parameters:
    cmd_vel_out_topic: cmd_vel_nav_out
