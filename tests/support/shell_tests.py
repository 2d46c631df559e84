"""A test runner for scripted projects, whose tests are lines of shell in `tests/*_test.sh`."""

# A test is a line "NAME COMMAND". The command `skip` skips it.
RUNNER = r"""
mkdir -p out; red=0
{ echo '<testsuite name="t">'
  for file in ${FRONTIER_TEST_FILES:-tests/*_test.sh}; do
    while read -r name command; do
      if [ "$command" = skip ]; then outcome='<skipped/>'
      elif sh -c "$command" </dev/null >&2; then outcome=
      else outcome="<failure message='$name went wrong'/>"; red=1; fi
      echo "<testcase classname='t' name='$name'>$outcome</testcase>"
    done < "$file"
  done
  echo '</testsuite>'; } > out/report.xml
exit $red
"""
