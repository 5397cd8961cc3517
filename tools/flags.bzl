"""A string build flag."""

FlagInfo = provider("The value of a string_flag.", fields = ["value"])

def _string_flag_impl(ctx):
    value = ctx.build_setting_value
    if ctx.attr.values and value not in ctx.attr.values:
        fail("--{}={} is not one of: {}".format(ctx.label, value, ", ".join(ctx.attr.values)))
    return FlagInfo(value = value)

string_flag = rule(
    implementation = _string_flag_impl,
    attrs = {"values": attr.string_list(doc = "The values allowed; any if empty.")},
    build_setting = config.string(flag = True),
)
