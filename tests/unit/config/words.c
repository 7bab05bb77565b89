/* Commands, texts, env files and the layers of an environment. */
#include "config/words.h"

#include <errno.h>

#include "config/env.h"
#include "rig.h"

static char *variables[] = {"A=one two", "EMPTY=", "SECRET=hunter2", "OPTS= -a 'b c' \"\" $A;",
                            "OPEN=it's", nullptr};
static const struct env outer = {.items = variables};
static struct error error;
static struct buf result;

/* Each word in angle brackets, or the error. */
static const char *command(const char *text) {
	[[gnu::cleanup(strv_finish)]] struct strv words = {0};
	if (words_expand(text, &outer, &words, &error) < 0) {
		return error.text;
	}
	buf_clear(&result);
	for (size_t i = 0; i < words.count; i++) {
		buf_printf(&result, "<%s>", words.items[i]);
	}
	return buf_text(&result);
}

static const char *text(const char *written) {
	buf_clear(&result);
	return words_expand_text(written, &outer, &result, &error) < 0 ? error.text
	                                                               : buf_text(&result);
}

static void test_commands(void) {
	CHECK_TEXT(command(" a  'b c'\t\"d\\\"\\n\" e\\ f '' 100%"),
	           "<a><b c><d\"\\n><e f><><100%>");
	CHECK_TEXT(command("x $A ${A}s '$A' \\$A $$A $1 $"),
	           "<x><one two><one twos><$A><$A><$A><$1><$>");
	CHECK_TEXT(command("x $EMPTY \"$EMPTY\" ${NO:-}"), "<x><>");
	CHECK_TEXT(command("x ${NO:-a b} ${EMPTY:-${NO:-$A}} ${A:-$NO} ${EMPTY-c}d"),
	           "<x><a b><one two><one two><d>");
	CHECK_TEXT(command("sh -c \"a; $(b) | `c`\""), "<sh><-c><a; $(b) | `c`>");
	CHECK_TEXT(command("x ${OPTS[@]} y${A[@]}z ${EMPTY[@]} ${NO[@]:-}"),
	           "<x><-a><b c><><$A;><yone><twoz>");
	CHECK_HAS(command("x ${NO[@]}"), "NO is not set");
	CHECK_HAS(command("x ${OPEN[@]}"), "never closed");
	CHECK_HAS(command("a; b"), "sh -c 'a; b'");
	const char *operators[] = {"a|b", "a &", "a <b", "a 2>b", "a $(b)", "a `b`"};
	for (size_t i = 0; i < COUNT_OF(operators); i++) {
		CHECK_HAS(command(operators[i]), "shell operator");
	}
	CHECK_HAS(command("x $NO"), "NO is not set");
	CHECK_HAS(command("x 'a"), "never closed");
	CHECK_HAS(command("x ${A:-"), "never closed");
	CHECK_HAS(command("x ${A:?no}"), "${NAME:-default}");
	CHECK_HAS(command("$EMPTY"), "no program");
}

static void test_texts(void) {
	CHECK_TEXT(text("\"$A\""), "one two");
	CHECK_TEXT(text("'$A'"), "$A");
	CHECK_TEXT(text("it's $A, isn't it"), "it's one two, isn't it");
	CHECK_TEXT(text("{\"a\": \"$A\\n\"}"), "{\"a\": \"one two\\n\"}");
	CHECK_TEXT(text("-D'$A' a;b"), "-D'one two' a;b");
	CHECK_TEXT(text("x='$A'"), "x='$A'");
	CHECK_TEXT(text("\"a\" \"b\""), "\"a\" \"b\"");
}

static void test_quoting_reads_back(void) {
	static const char alphabet[] = "a '\"\\$;|#{}`\n\t=\xc3\xa9";
	for (int round = 0; round < 20000; round++) {
		char word[12] = "";
		for (unsigned i = 0, length = draw(sizeof(word)); i < length; i++) {
			word[i] = alphabet[draw(sizeof(alphabet) - 1)];
		}
		[[gnu::cleanup(buf_finish)]] struct buf line = {0};
		[[gnu::cleanup(strv_finish)]] struct strv words = {0};
		buf_add_text(&line, "x ");
		words_quote(&line, word);
		CHECK(words_split(line.data, &words, &error) == 0 &&
		      words_expand(line.data, nullptr, &words, &error) == 0);
		CHECK_NUMBER(words.count, 4);
		CHECK_TEXT(words.items[1], word);
		CHECK_TEXT(words.items[3], word);
		CHECK_TEXT(text(line.data + 2), word);
	}
}

/* The value that a file gives to V, or the error. */
static const char *read_as(const char *file, const char *contents) {
	write_file("env", contents);
	[[gnu::cleanup(env_finish)]] struct env env = {0};
	CHECK(env_start(&env, &(struct env_layers){.inherited = variables}, &error) == 0);
	if (env_add_file(&env, file, &error) < 0) {
		CHECK(strstr(error.text, "hunter2") == nullptr);
		return error.text;
	}
	buf_clear(&result);
	buf_add_text(&result, env_get(&env, "V") != nullptr ? env_get(&env, "V") : "(unset)");
	return buf_text(&result);
}

static const char *from_file(const char *contents) {
	return read_as("env", contents);
}

static void test_dotenv_dialects(void) {
	static const char *const meant[][2] = {
		{"V=-Xmx1g \\\n-Dmode=fast\n", "-Xmx1g -Dmode=fast"},
		{"V=one\\\ntwo\\\nthree\nW=1", "onetwothree"},
		{"V=a=1,\\\nb=2 \\\nc=3", "a=1,b=2 c=3"},
		{"V=\"one \\\ntwo\"", "one two"},
		{"V=C:\\dir\\\nW=1", "C:\\dir\\"},
		{"W=C:\\dir\\\nexport V=1", "1"},
		{"V='C:\\dir\\' # note\nW='1'", "C:\\dir\\"},
		{"V='it\\'s'", "it's"},
		{"V='a \\'b\\'\nc'", "a 'b'\nc"},
		{"V=pa\\$A\\ b\\n", "pa$A b\\n"},
		{"V={\"color\": \"dark #333\"} # note", "{\"color\": \"dark #333\"}"},
		{"V=5\" # the \"size\"", "5\""},
		{"V=a\xc2\xa0# note", "a"},
		{"V=`x$(1$(y", "`x$(1$(y"},
		{"V='$(date) `date`'", "$(date) `date`"},
		{"V=${UNSET:-\\$(date)}", "$(date)"},
		{"V: 'a: b'", "a: b"},
		{"V=host=a User=b", "host=a User=b"},
		{"W=1\n\xef\xbb\xbfV=2", "2"},
	};
	for (size_t i = 0; i < COUNT_OF(meant); i++) {
		CHECK_TEXT(from_file(meant[i][0]), meant[i][1]);
	}
	static const char *const unclear[] = {
		"\nV=`hunter2 #1`",
		"\nV=`hunter2\nW=1`",
		"\nV=$(cat hunter2)",
		"\nV=${UNSET:-$(cat hunter2)}",
		"\nV=\"${A:-$(cat hunter2)}\"",
		"\nV=\"a $(hunter2)\"",
		"\nV=“hunter2”",
		"\nexport V=1 W=hunter2",
		"\nV=hunter2; export V",
		"V=a\n-Db=hunter2",
	};
	for (size_t i = 0; i < COUNT_OF(unclear); i++) {
		CHECK_HAS(from_file(unclear[i]), "env:2: ");
	}
}

static void test_systemd_env_files(void) {
	static const char *const meant[][2] = {
		{"V = x  #y \n", "x  #y"},
		{"V=one \\\nW=two", "one W=two"},
		{"V=$A ${A} `a` \\\\ \\n it's", "$A ${A} `a` \\ n it's"},
		{"V=\"a\\n \\\" \\$ \\\nb\nc\" 'd\\'e", "a\\n \" $ b\ncd\\e"},
		{"V=1\nset -a\nexport V=2\n;V=3\n", "1"},
		{"not-a-name='\nV=1\n'", "(unset)"},
	};
	for (size_t i = 0; i < COUNT_OF(meant); i++) {
		CHECK_TEXT(read_as("-systemd:env", meant[i][0]), meant[i][1]);
	}
}

/* Enough of them that the env is indexed, and that its index grows. */
static void test_many_variables(void) {
	[[gnu::cleanup(buf_finish)]] struct buf file = {};
	for (int i = 0; i < 2000; i++) {
		buf_printf(&file, "V%d=%d\nV=$V%d $A\n", i, i, i / 2);
	}
	CHECK_TEXT(from_file(file.data), "999 one two");
}

static void test_env_files(void) {
	CHECK_TEXT(from_file("\xef\xbb\xbf"
	                     "export V = a b  # note\r\n"),
	           "a b");
	CHECK_TEXT(from_file("# note\n\n\tV=#fff"), "#fff");
	CHECK_TEXT(from_file("V= # nothing\nexport V\n"), "");
	CHECK_TEXT(from_file("V=\"a\r\nb\\n\\\"\\$A # c\" # note"), "a\nb\n\"$A # c");
	CHECK_TEXT(from_file("V='it'\\''s\n$A\\n'"), "it's\n$A\\n");
	CHECK_TEXT(from_file("W=1\nV=$W${W}${NO:-2} $A"), "112 one two");
	CHECK_TEXT(from_file("V=$2a$10$abc$$A\\"), "$2a$10$abc$$A\\");
	CHECK_HAS(from_file("W='a\nb'\nV=\"hunter2\nX=1"), "env:3: the value of V: a quote");
	CHECK_HAS(from_file("V=1\nhunter2\n"), "env:2: ");
	CHECK_HAS(from_file("V='a' hunter2"), "follows the closing quote");
	CHECK_HAS(from_file("V=${NO}"), "NO is not set");
	CHECK_HAS(from_file("V=${NO:-\nW=}"), "never closed");
	[[gnu::cleanup(buf_finish)]] struct buf doubling = {0};
	for (int i = 0; i < 60; i++) {
		buf_add_text(&doubling, "SECRET=$SECRET$SECRET\n");
	}
	CHECK_HAS(from_file(doubling.data), "SECRET is longer than");
}

static void test_layers(void) {
	write_file("one.env", "FILE=file\nBOTH=file\nPORT=file\nUSER=file\n");
	const struct service_config *service =
		service_with("env = BOTH=$BOTH+line\nenv = PORT=line\nenv = URL=:$PORT\nenv_file = "
	                     "one.env\nenv_file = -absent\n"
	                     "env = \"SPACED=a b\"\nenv = LOOSE = 'x'\n");
	char *inherited[] = {"HOME=old", "USER=old", "PORT=old", "KEPT=old", nullptr};
	char *account[] = {"HOME=new", "USER=new", nullptr}, *given[] = {"PORT=1", nullptr};
	[[gnu::cleanup(env_finish)]] struct env env = {0};
	CHECK_NUMBER(
		env_build(&env, service, &(struct env_layers){inherited, account, given}, &error),
		0);
	buf_clear(&result);
	for (char **entry = env.items; *entry != nullptr; entry++) {
		buf_printf(&result, "<%s>", *entry);
	}
	CHECK_TEXT(result.data, "<HOME=new><USER=file><PORT=1><KEPT=old><FILE=file><BOTH=file+line>"
	                        "<URL=:1><SPACED=a b><LOOSE=x>");
	CHECK(env_get(&env, "KEPT") == inherited[3] + strlen("KEPT="));
	env_finish(&env);
	CHECK(remove("one.env") == 0);
	CHECK_NUMBER(env_build(&env, service, &(struct env_layers){0}, &error), -ENOENT);
	CHECK_HAS(error.text, "one.env");
	CHECK(env_is_private("LISTEN_FDS=1") && env_is_private("LASTCALL_GRACE=1"));
	CHECK(!env_is_private("LASTCALL_SOCKET=/s") && !env_is_private("LISTEN_ADDR=:80"));
}

int main(void) {
	rig_start();
	test_commands();
	test_texts();
	test_quoting_reads_back();
	test_env_files();
	test_dotenv_dialects();
	test_systemd_env_files();
	test_many_variables();
	test_layers();
	buf_finish(&result);
	return 0;
}
