"""count.py REPORT prints how many tests pytest's XML report holds: in all, failed and skipped."""
import sys
from xml.etree import ElementTree

cases = list(ElementTree.parse(sys.argv[1]).iter("testcase"))
outcomes = [{child.tag for child in case} for case in cases]
print(len(cases), sum(bool(tags & {"failure", "error"}) for tags in outcomes),
      sum(tags == {"skipped"} for tags in outcomes))
