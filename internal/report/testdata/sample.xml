<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="everyarch" tests="11" failures="5" errors="1" skipped="1">
  <testsuite name="example.org/olm:v1" tests="3" failures="2" errors="0" skipped="0">
    <testcase classname="example.org/olm:v1" name="linux/amd64"></testcase>
    <testcase classname="example.org/olm:v1" name="linux/arm64">
      <failure message="/bin/cp is built for amd64, not arm64" type="wrong-arch">error wrong-arch: example.org/olm:v1 on linux/arm64&#xA;  /bin/cp is built for amd64, not arm64&#xA;  at:    deploy/my olm.yaml:150&#xA;  chain: /bin/cp -&gt; /busybox/cp&#xA;  layer: sha256:aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa&#xA;  step:  COPY busybox /busybox&#xA;  fix:   remove --platform from the FROM line&#xA;</failure>
    </testcase>
    <testcase classname="example.org/olm:v1" name="linux/s390x">
      <failure message="/bin/cp is built for amd64, not s390x" type="wrong-arch">error wrong-arch: example.org/olm:v1 on linux/s390x&#xA;  /bin/cp is built for amd64, not s390x&#xA;  at:    deploy/my olm.yaml:150&#xA;  chain: /bin/cp -&gt; /busybox/cp&#xA;  layer: sha256:bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb&#xA;  step:  COPY busybox /busybox&#xA;  fix:   remove --platform from the FROM line&#xA;</failure>
    </testcase>
  </testsuite>
  <testsuite name="example.org/opm:v1" tests="2" failures="1" errors="0" skipped="0">
    <testcase classname="example.org/opm:v1" name="linux/amd64"></testcase>
    <testcase classname="example.org/opm:v1" name="linux/arm64">
      <failure message="there is no linux/arm64" type="platform-missing">error platform-missing: example.org/opm:v1 on linux/arm64&#xA;  there is no linux/arm64&#xA;</failure>
    </testcase>
  </testsuite>
  <testsuite name="example.org/web:v1" tests="3" failures="1" errors="0" skipped="0">
    <testcase classname="example.org/web:v1" name="linux/amd64">
      <system-out>warning cpu-level: example.org/web:v1 on linux/amd64&#xA;  needs 100% of amd64/v3&#xA;  path:  /web&#xA;</system-out>
    </testcase>
    <testcase classname="example.org/web:v1" name="linux/arm64">
      <system-out>note not-followed: example.org/web:v1 on linux/arm64&#xA;  the command is computed&#xA;</system-out>
    </testcase>
    <testcase classname="example.org/web:v1" name="image">
      <failure message="the index has no signature" type="unsigned">error unsigned: example.org/web:v1&#xA;  the index has no signature&#xA;</failure>
    </testcase>
  </testsuite>
  <testsuite name="example.org/private:v1" tests="1" failures="0" errors="1" skipped="0">
    <testcase classname="example.org/private:v1" name="image">
      <error message="could not be read: 401 Unauthorized" type="not-checked">could not be read: 401 Unauthorized</error>
    </testcase>
  </testsuite>
  <testsuite name="example.org/test:v1" tests="1" failures="0" errors="0" skipped="1">
    <testcase classname="example.org/test:v1" name="image">
      <skipped message="--skip-image */test"></skipped>
    </testcase>
  </testsuite>
  <testsuite name="everyarch" tests="1" failures="1" errors="0" skipped="0">
    <testcase classname="everyarch" name="files">
      <failure message="the namespaces differ" type="olm-namespace">error olm-namespace&#xA;  the namespaces differ&#xA;  at:    olm.yaml:7&#xA;</failure>
    </testcase>
  </testsuite>
</testsuites>
