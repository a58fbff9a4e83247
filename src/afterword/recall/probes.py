"""Prompts from many unrelated codebases.

How well an index seems to answer most of them is its noise floor.
"""

VERSION = 1
PROBES = (
    "the shader flickers when the camera passes through fog, can you find out why?",
    "why does the Kafka consumer rebalance every few minutes?",
    "add a dark theme toggle to the Android settings screen",
    "the firmware resets when the I2C sensor is unplugged",
    "which Terraform module owns the NAT gateway?",
    "training loss goes to NaN after we turn on mixed precision",
    "support recurring events across daylight saving changes in the calendar view",
    "how do we validate IBANs on the payout form?",
    "the borrow checker complains about the arena in the type inference pass",
    "thumbnails come out rotated for photos taken on an iPhone",
    "move the chat widget from polling to websockets",
    "what did we decide about sharding the leaderboard by region?",
    "the Helm chart leaves the ingress without a certificate",
    "audio crackles when the reverb buffer is resized",
    "make the spreadsheet export keep leading zeros in postal codes",
    "why are polygons near the antimeridian drawn across the whole map?",
    "the Gradle build can't resolve the protobuf plugin offline",
    "screen readers skip the tabs in the checkout dialog",
    "where is the password reset email template rendered?",
    "enemies get stuck on corners since the navmesh was regenerated",
    "the Spark job runs out of memory on the skewed customer join",
)
