/* A circular, doubly linked list whose links live inside its members. */
#ifndef BASE_LIST_H
#define BASE_LIST_H

#include "base/util.h"

/* A head needs list_init. A zeroed link is in no list. */
struct list {
	struct list *prev, *next;
};

static inline void list_init(struct list *head) {
	head->prev = head->next = head;
}

static inline bool list_empty(const struct list *head) {
	return head->next == head;
}

static inline bool list_linked(const struct list *link) {
	return link->next != nullptr;
}

static inline void list_append(struct list *head, struct list *link) {
	link->prev = head->prev;
	link->next = head;
	head->prev->next = link;
	head->prev = link;
}

/* Does nothing to a link that is in no list. */
static inline void list_remove(struct list *link) {
	if (list_linked(link)) {
		link->prev->next = link->next;
		link->next->prev = link->prev;
		link->prev = link->next = nullptr;
	}
}

/* Moves all of `from` to the end of `head`. */
static inline void list_splice(struct list *head, struct list *from) {
	if (!list_empty(from)) {
		from->next->prev = head->prev;
		head->prev->next = from->next;
		from->prev->next = head;
		head->prev = from->prev;
		list_init(from);
	}
}

/* Removes and returns the first link, or nullptr. */
static inline struct list *list_shift(struct list *head) {
	struct list *link = head->next;
	if (link == head) {
		return nullptr;
	}
	head->next = link->next;
	link->next->prev = head;
	link->prev = link->next = nullptr;
	return link;
}

// NOLINTBEGIN(bugprone-macro-parentheses): `link` is a name being declared.
#define list_for_each(link, head)                                                                  \
	for (struct list *link = (head)->next; link != (head); link = link->next)

/* The body may remove `link`, and no other. */
#define list_for_each_safe(link, head)                                                             \
	for (struct list *link = (head)->next, *link##_next = link->next; link != (head);          \
	     link = link##_next, link##_next = link->next)
// NOLINTEND(bugprone-macro-parentheses)

#endif
