# Makes opfused.conf.5 of the default config, whose comments are its reference.
BEGIN {
    print ".TH OPFUSED.CONF 5 \"\" \"opfuse @VERSION@\"\n.nh\n.ad l"
    print ".SH NAME\nopfused.conf \\- limits and settings of the opfuse daemon"
    print ".SH SYNOPSIS\n.I @CONFIG@\n.SH DESCRIPTION"
    print "The file has [section] headings, each followed by lines of key = value."
}
{ gsub(/-/, "\\-"); while (sub(/`/, "\\fB")) sub(/`/, "\\fR") }
/^#$/ { comment = comment ".PP\n"; next }
/^#    / { sub(/^# */, ""); comment = comment $0 "\n"; next }
/^#   / { comment = comment ".IP\n\\fB" $2 "\\fR:"; $1 = $2 = ""; comment = comment substr($0, 2) "\n"; next }
/^# / { if (keys) flush(); comment = comment substr($0, 3) "\n"; next }
/^#/ { print (keys++ ? ".TQ" : ".TP 4") "\n.B " substr($0, 2); next }
/^\[/ { print (sections++ ? "" : ".SH SETTINGS\n") ".SS " $0; next }
/^$/ { flush() }
END { flush(); print ".SH SEE ALSO\n.BR opfused (8),\n.BR opfuse (1)" }

# A comment describes the settings after it, or else stands by itself.
function flush() {
    printf "%s%s", comment && !keys ? ".PP\n" : "", comment
    comment = ""
    keys = 0
}
