# Makes a class of the Java blocks of Markdown pages. A block that makes no client is given one.
BEGIN {
    print "import static latchd.Option.*;"
    print "import module java.base;"
    print "import latchd.*;"
    print "import latchd.Acl.Permission;"
    print "import latchd.Queue;"
    print "public final class Examples {"
    print "    private Examples() {}"
    print "    private static void bill(long token) {}"
}
/^```java$/ { start = NR; code = ""; blocks[FILENAME]++; next }
/^```$/ && start {
    parameters = code ~ /var client =/ ? "String servers" : "Client client"
    print "    public static void line" start "(" parameters ") throws Exception {" code "\n    }"
    start = 0
}
start {
    gsub(/"a:2181,b:2181"/, "servers")
    code = code "\n" $0
}
END {
    print "}"
    for (page = 1; page < ARGC; page++) {
        if (!blocks[ARGV[page]]) {
            print ARGV[page] " has no example" >"/dev/stderr"
            exit 1
        }
    }
}
