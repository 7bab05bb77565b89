/*
 * Good and bad releases are deployed to a system that is otherwise well, with the supervisor killed
 * at any point. Each deploy is judged by the folders that the processes run from.
 */
#include <string.h>

#include "sim.h"

constexpr int DEPLOYS_MAX = 4;
/* A crash may swallow a request. */
constexpr int TRIES_MAX = 50;
/* Longer than any one step of a deploy takes. */
#define STILL_US MS(6000)

static struct story {
	unsigned named, servers;
	enum verb verb;
	uint16_t share;
	bool answered; /* the supervisor has lived to answer */
	struct call *call;
	unsigned before[SERVICES_MAX], previous[SERVICES_MAX];
} story;

static const struct service_config *config_of(unsigned service) {
	return &world.file.services[service].config;
}

static void tame_config(void) {
	for (unsigned service = 0; service < SERVICES_MAX; service++) {
		struct service_config *config = &world.file.services[service].config;
		config->autostart = true;
		config->essential = false;
		struct service_shared *shared = shared_edit(config);
		shared->schedule = nullptr;
		shared->soak_us = SOAK_US;
		shared->restart_limit = 0;
		config->restart = config->completes ? RESTART_NEVER : RESTART_ALWAYS;
		story.servers |= (unsigned)!config->completes << service;
	}
	story.servers &= world.file.present;
}

/* The one folder that all of its instances run from. */
static unsigned folder_of(unsigned service) {
	unsigned folder = 0;
	unsigned count = 0;
	for_each_run (run) {
		if (run->model->service == service) {
			REQUIRE(folder == 0 || run->folder == folder, run->model,
			        "a service's instances end on one release");
			folder = run->folder;
			count++;
		}
	}
	REQUIRE(count == config_of(service)->instances, nullptr,
	        "a deploy leaves every server running");
	return folder;
}

static void ask(void) {
	world.calls_until_crash = chance(50) ? 1 + roll(chance(50) ? 60 : 600) : 0;
	story.call = nullptr;
	story.call = request_for(story.verb, story.named, story.share);
}

static void ask_and_wait(enum verb verb, uint16_t share) {
	story.verb = verb;
	story.share = share;
	story.answered = true;
	turn(ask);
	world.changed_us = world.now_us;
	usec_t limit = world.now_us + SETTLE_LONGEST_US;
	while (!world.up || step(world.changed_us + STILL_US)) {
		REQUIRE(world.now_us < limit, nullptr, "a deploy ends");
		if (!world.up) {
			story.answered = false;
			step(USEC_NEVER);
			world.calls_until_crash = world.up && chance(30) ? 1 + roll(100) : 0;
		}
	}
	story.answered &= story.call != nullptr && !story.call->open;
	world.calls_until_crash = 0;
}

/* Whether the folder has a flaw that a deploy of these services must notice. */
static bool must_be_refused(unsigned folder) {
	bool refused = false;
	for (unsigned service = 0; service < SERVICES_MAX; service++) {
		const struct service_config *config = config_of(service);
		enum flaw flaw = world.flaws[folder][service];
		bool unseen = flaw == FLAW_ERRORS &&
		              (config->listen_count == 0 || config->handoff == HANDOFF_SOCKET);
		refused |= has(story.named, service) && flaw != FLAW_NONE && !unseen;
	}
	return refused;
}

/* Returns whether the named servers have moved, each to its entry in `targets`. */
static bool check_all_or_nothing(const unsigned *targets) {
	unsigned moved = 0;
	for (unsigned service = 0; service < SERVICES_MAX; service++) {
		unsigned folder =
			has(story.servers, service) ? folder_of(service) : story.before[service];
		if (folder != story.before[service]) {
			REQUIRE(folder == targets[service], nullptr,
			        "a deploy starts only the release that it is for");
			moved |= 1U << service;
			story.previous[service] =
				story.verb == VERB_ROLLBACK ? 0 : story.before[service];
			story.before[service] = folder;
		}
	}
	REQUIRE(moved == 0 || moved == (story.named & story.servers), nullptr,
	        "a deploy moves all named services or none, and no other");
	REQUIRE(!story.answered || (story.call->result == RESULT_OK) == (moved != 0), nullptr,
	        "a deploy succeeds if and only if its release is running");
	return moved != 0;
}

static bool has_canary(void) {
	bool any = false;
	for_each_model(model) {
		any |= model->record.deploy_stage == DEPLOY_CANARY;
	}
	return any;
}

/* A oneshot that has failed keeps a new release of what needs it from starting. */
static bool any_oneshot_failed(void) {
	bool any = false;
	for_each_model(model) {
		any |= model->record.outcome == OUTCOME_FAILED && !has(story.named, model->service);
	}
	return any;
}

static void upgrade(void) {
	link_move(50);
	bool hindered = any_oneshot_failed();
	unsigned targets[SERVICES_MAX];
	for (unsigned service = 0; service < SERVICES_MAX; service++) {
		targets[service] = world.link;
	}
	ask_and_wait(VERB_UPGRADE, chance(25) ? SHARE_WHOLE / 5 : 0);
	story.answered &=
		story.share == 0 || story.call == nullptr || story.call->result != RESULT_OK;
	bool withdrawn = has_canary() && chance(40);
	bool unpromoted = story.share > 0 && !has_canary();
	for (int tries = 0; has_canary(); tries++) {
		REQUIRE(tries < TRIES_MAX, nullptr, "a canary can be promoted or withdrawn");
		ask_and_wait(withdrawn ? VERB_ROLLBACK : VERB_PROMOTE, 0);
		story.answered &= !withdrawn;
		story.verb = VERB_UPGRADE;
	}
	settle();
	bool moved = check_all_or_nothing(targets);
	bool bad = must_be_refused(world.link);
	REQUIRE(!moved || !(bad || withdrawn), nullptr, "a bad release never stays");
	REQUIRE(!moved || !unpromoted, nullptr, "a canary waits to be promoted");
	REQUIRE(moved || bad || hindered || !story.answered, nullptr, "a good release is accepted");
}

static void roll_back(void) {
	bool possible = true;
	for (unsigned service = 0; service < SERVICES_MAX; service++) {
		possible &=
			!has(story.named & story.servers, service) || story.previous[service] != 0;
	}
	unsigned targets[SERVICES_MAX];
	memcpy(targets, story.previous, sizeof(targets));
	ask_and_wait(VERB_ROLLBACK, 0);
	settle();
	bool moved = check_all_or_nothing(targets);
	REQUIRE(moved == possible || (possible && !story.answered && !world.refused), nullptr,
	        "a rollback returns to the previous good release, if there is one");
}

static void crash_a_server(void) {
	struct run *run = run_from(&world.models[roll(SLOT_COUNT)], 0);
	if (run != nullptr) {
		run_crash(run);
	}
}

void play_deploys(void) {
	story = (struct story){};
	tame_config();
	world.calm = true;
	turn(nullptr);
	settle();
	for (unsigned service = 0; service < SERVICES_MAX; service++) {
		story.before[service] = world.link;
	}
	for (unsigned count = 1 + roll(DEPLOYS_MAX); count > 0 && story.servers != 0; count--) {
		do {
			story.named = roll(1U << SERVICES_MAX) & world.file.present;
		} while ((story.named & story.servers) == 0);
		world.refused = false;
		if (chance(25)) {
			roll_back();
		} else {
			upgrade();
		}
		turn(crash_a_server);
		settle();
		story.answered = false;
		REQUIRE(!check_all_or_nothing((unsigned[SERVICES_MAX]){}), nullptr,
		        "a crash restarts the same release");
	}
}
