<?xml version="1.0" encoding="UTF-8"?>
<!-- Fast DDS's default shared-memory segment, 512 kB, is smaller than one camera image, so images get lost. -->
<profiles xmlns="http://www.eprosima.com">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>large_segment</transport_id>
      <type>SHM</type>
      <segment_size>4194304</segment_size>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="simulation" is_default_profile="true">
    <rtps>
      <userTransports><transport_id>large_segment</transport_id></userTransports>
      <useBuiltinTransports>false</useBuiltinTransports>
    </rtps>
  </participant>
</profiles>
