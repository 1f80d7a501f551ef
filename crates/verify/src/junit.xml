<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
  <testsuite name="commitbench verify" tests="{{ checks|length }}" failures="{{ failures }}" errors="{{ errors }}" skipped="{{ skipped }}">
{%- for check in checks %}
{%- set tag = {"failed": "failure", "unknown": "error", "skipped": "skipped"}[check.answer] %}
    <testcase classname="commitbench" name="{{ check.name }}">
{%- if tag %}
      <{{ tag }} message="{{ check.message or verdict[0] }}">{% for line in verdict if tag != "skipped" %}{{ line }}
{% endfor %}</{{ tag }}>
{%- endif %}
    </testcase>
{%- endfor %}
    <system-out>{% for line in verdict %}{{ line }}
{% endfor %}</system-out>
  </testsuite>
</testsuites>
