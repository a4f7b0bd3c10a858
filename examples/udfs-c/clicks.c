// A map that rejects some of its rows.
#include <cofferdam.h>

CD_COMPONENT("udfs-c", "0.1.0", "Apache-2.0");

CD_ROW(Click, (int64_t, ts), (cd_string, user), (cd_string, url), (int64_t, bytes));
CD_ROW(Parsed, (int64_t, ts), (cd_string, user), (cd_string, section), (int64_t, bytes));

static cd_status parse_click(const Click *click, Parsed *parsed) {
    if (click->url.length == 0 || click->url.data[0] != '/') {
        return CD_FAIL("BadUrl", "the URL does not start with a slash: %.*s", CD_SHOW(click->url));
    }
    cd_string path = {click->url.data + 1, click->url.length - 1};
    *parsed = (Parsed){click->ts, click->user, cd_cut(&path, '/'), click->bytes};
    return CD_OK;
}

CD_MAP(parse_click, Click, Parsed, .doc = "Takes the site section from a click's URL.");
