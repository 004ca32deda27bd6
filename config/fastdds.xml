<?xml version="1.0" encoding="UTF-8"?>
<!-- For a best-effort camera's driver. Fast DDS's stock 512 KiB of shared memory loses most frames of VGA size and up.
     This adds 24 MiB, and leaves the network to ROS. Name it in FASTRTPS_DEFAULT_PROFILES_FILE (up to Jazzy) or
     FASTDDS_DEFAULT_PROFILES_FILE, for that process alone: Docker's default /dev/shm has room for two. -->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>large_shm</transport_id>
      <type>SHM</type>
      <segment_size>25165824</segment_size>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="large_frames" is_default_profile="true">
    <rtps>
      <userTransports>
        <transport_id>large_shm</transport_id>
      </userTransports>
    </rtps>
  </participant>
</profiles>
