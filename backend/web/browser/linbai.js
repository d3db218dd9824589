// LinBAI's client for browsers and Node (MIT licence). Its manual is docs/browser.md.

/**
 * @typedef {object} Settings
 * @property {string} url The LinBAI server.
 * @property {string} key A public key; on a server, a site key.
 * @property {number} [timeout] Milliseconds to wait for an arm: 1,000 by default.
 * @property {Record<string, unknown>} [context] About the visitor. It picks their segment.
 * @property {string} [userId] In a browser, your own id for the visitor.
 * @property {boolean} [consent] With false, no id is sent and no storage is touched.
 * @property {boolean} [countViews] Count a visitor who has no id, anew on each page.
 * @property {string} [origin] On a server, one of the public key's origins.
 * @property {(error: Error) => void} [onError] Hears why there was no arm. By default, the console.
 */

/**
 * @typedef {object} Question
 * @property {string} [userId]
 * @property {Record<string, unknown>} [context]
 * @property {string[]} [excludeArmIds] Arms that this visitor may not be shown.
 * @property {string} [forceArmId] Previews that arm, uncounted.
 * @property {boolean} [fresh] Ask again, though this page has its answer.
 */

/**
 * @typedef {object} RewardDetails
 * @property {string} [metric]
 * @property {string} [currency]
 * @property {string} [eventId] A repeat counts once.
 * @property {string} [armId] Which arm of a slate.
 * @property {string} [orderId] With a site key.
 * @property {string} [userId] With a site key and a slug: whose suggestion it is.
 */

/**
 * @typedef {object} Suggestion
 * @property {string | null} id Null unless it is counted.
 * @property {Arm} arm
 * @property {boolean} counted
 * @property {string | null} experiment_id Null for a fallback, as is the status.
 * @property {"draft" | "running" | "paused" | "closed" | null} experiment_status
 * @property {string | null} segment
 * @property {string | null} expires_at
 */

/** @typedef {{id: string, name: string, payload: any}} Arm */
/** @typedef {string | {id: string, name?: string, payload?: unknown}} Fallback */
/** @typedef {{status: "accepted" | "duplicate" | "late" | "mismatch" | "ignored" | "queued"}} RewardResult */

const IN_PAGE = typeof document !== "undefined";
const REWARD_TIMEOUT = 10_000; // times are in milliseconds
const REWARD_PAUSES = [500, 2000];
const QUEUE_LIFE = 7 * 86_400_000;
const REMEMBERED = 100; // suggestions of one experiment
const DOUBLE_CLICK = 1000;
const SUGGESTION_ID = /^s_[0-9a-f]+_[0-9a-f]+_[0-9a-f]{32,}$/;

export class LinBAIError extends Error {
  /** @param {string} message @param {number} [status] The HTTP status, or 0 with no answer. */
  constructor(message, status = 0) {
    super(`LinBAI: ${message}`);
    this.name = "LinBAIError";
    this.status = status;
  }
}

/** One for each page, or for each server process. */
export class LinBAI {
  #settings;
  #store = new Store();
  #consent = false;
  /** @type {string | null} */
  #anonymousId = null;
  /** @type {Map<string, Promise<Suggestion[] | null>>} */
  #answers = new Map();
  /** @type {Map<string, {id: string, arm: string, inSlate: boolean}[]>} Newest first. */
  #shown = new Map();
  /** @type {Set<string>} */
  #forced = new Set();
  /** @type {Set<string>} */
  #sending = new Set();
  /** @type {Page | undefined} */
  #page;

  /** @param {Settings} settings */
  constructor(settings) {
    const { url, key, timeout = 1000, onError = console.warn } = settings;
    if (!url || !key) throw new LinBAIError("give a url and a key");
    if (IN_PAGE && !key.startsWith("lb_public_")) {
      throw new LinBAIError(
        "a page takes only a public key. Revoke any other that has been in one",
      );
    }
    if (!(timeout > 0)) throw new LinBAIError("timeout must be a number of milliseconds");
    this.#settings = { ...settings, url: url.replace(/\/+$/, ""), timeout, onError };
    if (!IN_PAGE) return;
    if (settings.consent ?? true) this.consent(true);
    for (const type of ["online", "pagehide"]) addEventListener(type, () => this.#sendQueued());
    // Consent may be taken back in another tab, or while this page waits behind the Back button.
    for (const type of ["storage", "pageshow"]) {
      addEventListener(type, () => {
        if (this.#anonymousId && !this.#store.get("id")) this.consent(false);
      });
    }
  }

  /** The id that this browser keeps, for your server to alias. Null without consent or storage. */
  get anonymousId() {
    return this.#anonymousId;
  }

  /** Gives consent, or takes it back and erases all that was stored. @param {boolean} given */
  consent(given) {
    if (!IN_PAGE || (given && this.#consent)) return;
    this.#consent = this.#store.isOpen = given;
    if (given) {
      this.#store.set("id", this.#store.get("id") ?? `anon_${randomId()}`);
      this.#anonymousId = this.#store.get("id");
      for (const [experiment, shown] of this.#shown) this.#store.set(this.#at(experiment), shown);
      this.#sendQueued();
      // A view that was counted with no id must not be counted again with one.
      if (!this.#settings.countViews) this.#page?.askAgain();
    } else {
      this.#anonymousId = null;
      this.#shown.clear();
      this.#answers.clear();
      this.#store.erase();
      this.#page?.disown();
    }
  }

  /** Obeys the page's `data-linbai` attributes, now and as elements are added. */
  watch() {
    if (IN_PAGE) this.#page ??= new Page(this, this.#settings.timeout, this.#settings.onError);
    return this;
  }

  /**
   * The arm to show. After an error or the timeout, it is the fallback, uncounted.
   * @overload
   * @param {string} experiment
   * @param {Question & {fallback: Fallback}} question
   * @returns {Promise<Suggestion>}
   */
  /**
   * The arm to show, or null after an error or the timeout.
   * @overload
   * @param {string} experiment
   * @param {Question} [question]
   * @returns {Promise<Suggestion | null>}
   */
  /** @param {string} experiment @param {Question & {fallback?: Fallback}} [question] */
  async suggest(experiment, question = {}) {
    const answer = await this.#ask(experiment, question, {});
    return answer?.[0] ?? (question.fallback ? standIn(question.fallback) : null);
  }

  /**
   * Distinct arms in the order to show. After an error or the timeout, the fallback or none.
   * @param {string} experiment
   * @param {number} count
   * @param {Question & {fallback?: Fallback[]}} [question]
   * @returns {Promise<Suggestion[]>}
   */
  async slate(experiment, count, question = {}) {
    const { fallback = [], excludeArmIds = [] } = question;
    const allowed = fallback.map(standIn).filter(({ arm }) => !excludeArmIds.includes(arm.id));
    return (await this.#ask(experiment, question, { count })) ?? allowed.slice(0, count);
  }

  /**
   * The visitor's arm if they have one, else the default arm. It enters nobody.
   * @param {string} experiment
   * @param {Question} [question]
   * @returns {Promise<Suggestion | null>}
   */
  async peek(experiment, question = {}) {
    return (await this.#ask(experiment, question, { peek: true }))?.[0] ?? null;
  }

  /**
   * The counted suggestion that this browser last showed, on any page. A slate needs `armId`.
   * @param {string} experiment
   * @param {string} [armId]
   * @returns {string | null}
   */
  suggestionId(experiment, armId) {
    if (this.#forced.has(experiment) || previewedArm(experiment)) return null;
    // This page's own come first, since another tab may have been shown something else.
    const stored = this.#store.get(this.#at(experiment)) ?? [];
    const shown = [...(this.#shown.get(experiment) ?? []), ...stored];
    return shown.find(({ arm, inSlate }) => (armId ? arm === armId : !inSlate))?.id ?? null;
  }

  /**
   * Reports what a suggestion earned. It rejects if the reward is refused, or can be neither
   * sent nor `queued` for a later page.
   * @param {{id: string | null} | string | null} target A suggestion, its id, or a slug.
   * @param {number} [value]
   * @param {RewardDetails} [details]
   * @returns {Promise<RewardResult>}
   */
  async reward(target, value = 1, details = {}) {
    if (!Number.isFinite(value)) throw new LinBAIError(`a reward must be a number, not ${value}`);
    if (isPrerendering()) await until("prerenderingchange", () => !isPrerendering());
    const whose = this.#whose(target, details);
    if (!whose) return { status: "ignored" };
    const { metric, currency, armId, orderId, eventId = randomId() } = details;
    const more = { metric, currency, arm_id: armId, order_id: orderId, event_id: eventId };
    const body = { ...whose, value, ...more };
    // Stored first, because a page that is left never learns whether it arrived.
    const name = `${this.#at("")}rewards/${randomId()}`;
    this.#store.set(name, { body, at: Date.now() });
    return this.#deliver(name, body, REWARD_PAUSES);
  }

  /** @param {{id: string | null} | string | null} target @param {RewardDetails} details */
  #whose(target, { userId, armId }) {
    const isSlug = typeof target === "string" && !SUGGESTION_ID.test(target);
    if (isSlug && !IN_PAGE) {
      if (!userId)
        throw new LinBAIError("on a server, reward a suggestion, or a slug and a userId");
      return { experiment: target, user_id: userId };
    }
    const given = typeof target === "string" ? target : target?.id;
    const id = isSlug ? this.suggestionId(target, armId) : given;
    return id ? { suggestion_id: id } : null;
  }

  /** @param {string} name @param {object} body @param {number[]} pauses @returns {Promise<RewardResult>} */
  async #deliver(name, body, pauses) {
    this.#sending.add(name);
    try {
      const result = await this.#post("rewards", body, REWARD_TIMEOUT, pauses);
      this.#store.remove(name);
      return result;
    } catch (error) {
      const mayPass = isOutage(error) || (error instanceof LinBAIError && error.status === 429);
      if (mayPass && this.#store.get(name)) return { status: "queued" };
      this.#store.remove(name);
      throw error;
    } finally {
      this.#sending.delete(name);
    }
  }

  #sendQueued() {
    for (const name of this.#store.names(`${this.#at("")}rewards/`)) {
      const queued = this.#store.get(name);
      if (!(Date.now() - queued?.at < QUEUE_LIFE)) this.#store.remove(name);
      else if (!this.#sending.has(name))
        this.#deliver(name, queued.body, []).catch(this.#settings.onError);
    }
  }

  /**
   * @param {string} experiment
   * @param {Question} question
   * @param {{count?: number, peek?: boolean}} kind
   */
  async #ask(experiment, question, kind) {
    if (isPrerendering()) await until("prerenderingchange", () => !isPrerendering());
    const settings = this.#settings;
    const forced = previewedArm(experiment) ?? question.forceArmId;
    const ownId = this.#consent ? (question.userId ?? settings.userId ?? this.#anonymousId) : null;
    const userId = (IN_PAGE ? ownId : question.userId) ?? undefined;
    // With no id, each page would be another visitor, perhaps on another arm.
    const peek = kind.peek || (IN_PAGE && userId === undefined && !settings.countViews);
    const body = {
      count: kind.count,
      context: { ...settings.context, ...question.context },
      exclude_arm_ids: question.excludeArmIds,
      ...(forced ? { force_arm_id: forced } : { user_id: userId, peek: peek || undefined }),
    };
    if (!IN_PAGE) return this.#fetchArms(experiment, body);

    if (forced && !kind.peek) this.#forced.add(experiment);
    const asked = JSON.stringify([experiment, body]);
    const known = question.fresh || kind.peek ? undefined : this.#answers.get(asked);
    const pending = known ?? this.#fetchArms(experiment, body);
    this.#answers.set(asked, pending);
    const answer = await pending;
    if (!answer) this.#answers.delete(asked);
    else if (!peek && this.#answers.has(asked)) this.#remember(experiment, answer, "count" in kind);
    return answer;
  }

  /**
   * An answer that comes after the timeout is never read, so nothing is credited to its arm.
   * @param {string} experiment
   * @param {{count?: number}} body
   * @returns {Promise<Suggestion[] | null>}
   */
  async #fetchArms(experiment, body) {
    const kind = body.count === undefined ? "suggestions" : "slates";
    const route = `experiments/${encodeURIComponent(experiment)}/${kind}`;
    try {
      // A safe retry needs Idempotency-Key, which in a page would cost every visitor a preflight.
      const answer = await this.#post(route, body, this.#settings.timeout, IN_PAGE ? [] : [0]);
      if (!answer.suggestions && !answer.arm) throw new LinBAIError("the answer has no arm");
      return answer.suggestions ?? [answer];
    } catch (error) {
      this.#settings.onError(/** @type {Error} */ (error));
      return null;
    }
  }

  /** @param {string} experiment @param {Suggestion[]} answer @param {boolean} inSlate */
  #remember(experiment, answer, inSlate) {
    const now = answer.flatMap(({ id, arm }) => (id ? [{ id, arm: arm.id, inSlate }] : []));
    if (!now.length) return;
    /** @param {typeof now} before */
    const add = (before) =>
      [...now, ...before.filter((old) => !now.some(({ arm }) => arm === old.arm))].slice(
        0,
        REMEMBERED,
      );
    this.#shown.set(experiment, add(this.#shown.get(experiment) ?? []));
    this.#store.set(this.#at(experiment), add(this.#store.get(this.#at(experiment)) ?? []));
  }

  /** @param {string} experiment */
  #at(experiment) {
    return `${this.#settings.url}/${experiment}`;
  }

  /**
   * @param {string} route
   * @param {object} body
   * @param {number} timeout For all attempts together.
   * @param {number[]} pauses Before each further attempt.
   */
  async #post(route, body, timeout, pauses) {
    const { url, key, origin } = this.#settings;
    const stop = new AbortController();
    // A key in the address and a body of plain text need no preflight, which a closing page may miss.
    const address = `${url}/api/v1/${route}${IN_PAGE ? `?key=${encodeURIComponent(key)}` : ""}`;
    /** @type {RequestInit} */
    const request = { method: "POST", body: JSON.stringify(body), signal: stop.signal };
    if (IN_PAGE) {
      Object.assign(request, { credentials: "omit", keepalive: route === "rewards" });
    } else {
      request.headers = {
        Authorization: `Bearer ${key}`,
        "Content-Type": "application/json",
        "Idempotency-Key": randomId(),
        ...(origin && { Origin: origin }),
      };
    }
    const timer = setTimeout(() => stop.abort(new Error(`over ${timeout} ms`)), timeout);
    try {
      for (const pause of pauses) {
        try {
          return await send(address, request);
        } catch (error) {
          if (!isOutage(error) || stop.signal.aborted) throw error;
          await new Promise((resolve) => setTimeout(resolve, pause));
        }
      }
      return await send(address, request);
    } finally {
      clearTimeout(timer);
    }
  }
}

/** @param {string} address @param {RequestInit} request @returns {Promise<any>} */
async function send(address, request) {
  let status = 0;
  try {
    const response = await fetch(address, request);
    if (!response.ok) status = response.status;
    const answer = await response.json();
    if (response.ok) return answer;
    throw new Error(answer.detail);
  } catch (error) {
    const { message } = /** @type {Error} */ (error);
    throw new LinBAIError(`${status || "no answer"}: ${message}`, status);
  }
}

/** @param {unknown} error */
function isOutage(error) {
  return error instanceof LinBAIError && (error.status === 0 || error.status >= 500);
}

/** @param {Fallback} fallback @returns {Suggestion} */
function standIn(fallback) {
  const {
    id,
    name = id,
    payload = null,
  } = typeof fallback === "string" ? { id: fallback } : fallback;
  const unknown = { experiment_id: null, experiment_status: null, segment: null, expires_at: null };
  return { id: null, arm: { id, name, payload }, counted: false, ...unknown };
}

// `crypto.randomUUID` is missing from pages without HTTPS.
function randomId() {
  const bytes = crypto.getRandomValues(new Uint8Array(16));
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

/** The arm that a link's `?linbai=SLUG:ARM_ID` names. @param {string} experiment */
function previewedArm(experiment) {
  const links = IN_PAGE ? new URLSearchParams(location.search).getAll("linbai") : [];
  return (
    links.find((link) => link.startsWith(`${experiment}:`))?.slice(experiment.length + 1) ||
    undefined
  );
}

function isPrerendering() {
  return IN_PAGE && "prerendering" in document && document.prerendering === true;
}

/** @param {string} type @param {() => boolean} isSo */
async function until(type, isSo) {
  while (!isSo())
    await new Promise((resolve) => document.addEventListener(type, resolve, { once: true }));
}

/** `localStorage`, which holds nothing while it is closed, blocked or full. */
class Store {
  isOpen = false;

  /** @param {string} name @returns {any} */
  get(name) {
    return this.#use((storage) => JSON.parse(storage.getItem(`linbai:${name}`) ?? "null"));
  }

  /** @param {string} name @param {unknown} value */
  set(name, value) {
    this.#use((storage) => storage.setItem(`linbai:${name}`, JSON.stringify(value)));
  }

  /** @param {string} name */
  remove(name) {
    this.#use((storage) => storage.removeItem(`linbai:${name}`));
  }

  /** @param {string} start */
  names(start) {
    const all = this.#use(Object.keys) ?? [];
    return all
      .filter((key) => key.startsWith(`linbai:${start}`))
      .map((key) => key.slice("linbai:".length));
  }

  erase() {
    this.isOpen = true;
    for (const name of this.names("")) this.remove(name);
    this.isOpen = false;
  }

  /** @template T @param {(storage: Storage) => T} action */
  #use(action) {
    try {
      return this.isOpen ? action(localStorage) : null;
    } catch {
      return null;
    }
  }
}

/** The data attributes. A root is an element with `data-linbai`. */
class Page {
  #client;
  #timeout;
  #onError;
  /** @type {WeakSet<Element>} */
  #met = new WeakSet();
  /** @type {WeakSet<Element>} */
  #viewed = new WeakSet();
  /** @type {Map<string, Promise<Suggestion[]>>} By experiment, so that its elements agree. */
  #answers = new Map();
  /** @type {WeakMap<Element, Suggestion>} What each root, or place in a slate, shows. */
  #showing = new WeakMap();
  /** @type {WeakMap<Element, Suggestion>} */
  #filled = new WeakMap();
  /** @type {WeakMap<Element, number>} */
  #rewardedAt = new WeakMap();
  #nearing = new IntersectionObserver(
    (entries) => entries.forEach((entry) => entry.isIntersecting && this.#show(entry.target)),
    { rootMargin: "50px" },
  );

  /** @param {LinBAI} client @param {number} timeout @param {(error: Error) => void} onError */
  constructor(client, timeout, onError) {
    this.#client = client;
    this.#timeout = timeout;
    this.#onError = onError;
    new MutationObserver(() => this.#scan()).observe(document, { childList: true, subtree: true });
    for (const type of ["readystatechange", "visibilitychange"]) {
      document.addEventListener(type, () => this.#scan());
    }
    for (const type of ["click", "auxclick", "submit"]) {
      addEventListener(type, (event) => this.#hear(event), true);
    }
    this.#scan(true);
  }

  askAgain() {
    this.#answers.clear();
    this.#met = new WeakSet();
    this.#viewed = new WeakSet();
    this.#scan();
  }

  disown() {
    this.#showing = new WeakMap();
    for (const experiment of this.#answers.keys())
      this.#answers.set(experiment, Promise.resolve([]));
  }

  #scan(isFirst = false) {
    if (document.hidden) return; // prerendered, or a tab that may never be looked at
    const roots = all("[data-linbai]").filter((root) => !this.#met.has(root) && isParsed(root));
    // Too late to swap unseen. Such a visitor has read the page's own words, and is not entered.
    for (const root of roots) {
      if (isFirst && wasRevealed(root)) this.#answers.set(read(root, ""), Promise.resolve([]));
    }
    for (const root of roots) {
      this.#met.add(root);
      if (read(root, "when") === "seen" && !this.#answers.has(read(root, ""))) {
        root.setAttribute("data-linbai-state", "unseen");
        this.#nearing.observe(root);
      } else {
        this.#show(root);
      }
    }
    this.#fill();
    this.#rewardViews();
  }

  #rewardViews() {
    for (const element of all('[data-linbai-reward][data-linbai-on="view"]')) {
      if (this.#viewed.has(element) || !this.#target(element)) continue;
      this.#viewed.add(element);
      // The same for a reload, or Back.
      this.#reward(element, `view ${location.pathname}`.slice(0, 256));
    }
  }

  /** @param {Element} root */
  async #show(root) {
    this.#nearing.unobserve(root);
    const experiment = read(root, "");
    const places = all("[data-linbai-place]", root).filter(
      (one) => one.closest("[data-linbai]") === root,
    );
    const pending = this.#answers.get(experiment) ?? this.#ask(root, places.length);
    this.#answers.set(experiment, pending);
    // An animation ends by itself, so no fault below can leave the element hidden.
    const veil = root.animate({ visibility: ["hidden", "hidden"] }, this.#timeout + 100);
    root.setAttribute("data-linbai-state", "waiting");
    for (const other of all('[data-linbai-state="unseen"]')) {
      if (read(other, "") === experiment && read(other, "state") === "unseen") this.#show(other);
    }
    const suggestions = await pending;
    veil.cancel();
    if (read(root, "state") === "waiting") root.setAttribute("data-linbai-state", "fallback");
    if (this.#answers.get(experiment) !== pending || !suggestions.length) return;
    root.setAttribute("data-linbai-state", "shown");
    (places.length ? places : [root]).forEach((place, index) => {
      const suggestion = suggestions[index];
      if (place !== root) place.toggleAttribute("hidden", !suggestion);
      if (!suggestion) return;
      this.#showing.set(place, suggestion);
      place.setAttribute("data-linbai-arm", suggestion.arm.id);
    });
    this.#fill();
    this.#rewardViews();
    root.dispatchEvent(new CustomEvent("linbai:shown", { bubbles: true, detail: suggestions }));
  }

  /** @param {Element} root @param {number} count */
  async #ask(root, count) {
    const question = { forceArmId: read(root, "force") || undefined };
    if (count) return this.#client.slate(read(root, ""), count, question);
    const suggestion = await this.#client.suggest(read(root, ""), question);
    return suggestion ? [suggestion] : [];
  }

  #fill() {
    for (const element of all(
      "[data-linbai-text], [data-linbai-href], [data-linbai-src], [data-linbai-alt]",
    )) {
      const suggestion = this.#around(element);
      if (!suggestion || this.#filled.get(element) === suggestion || !isParsed(element)) continue;
      this.#filled.set(element, suggestion);
      fill(element, suggestion.arm);
    }
  }

  /** @param {Element} element */
  #around(element) {
    const holder = element.closest("[data-linbai-place], [data-linbai]");
    return (holder && this.#showing.get(holder)) ?? null;
  }

  /** What it rewards. A slug alone names no place of a slate. @param {Element} element */
  #target(element) {
    const slug = read(element, "reward");
    const root = element.closest("[data-linbai-place]")?.closest("[data-linbai]");
    const isInItsSlate = root && read(root, "") === slug && !read(element, "arm-id");
    return slug && !isInItsSlate ? slug : this.#around(element);
  }

  /** @param {Event} event */
  #hear(event) {
    if (event.type === "auxclick" && /** @type {MouseEvent} */ (event).button !== 1) return;
    for (const element of event.composedPath()) {
      if (!(element instanceof Element) || !element.hasAttribute("data-linbai-reward")) continue;
      const awaited = read(element, "on") || (element.matches("form") ? "submit" : "click");
      if (awaited !== event.type.replace("aux", "")) continue;
      if (event.timeStamp - (this.#rewardedAt.get(element) ?? -Infinity) < DOUBLE_CLICK) continue;
      this.#rewardedAt.set(element, event.timeStamp);
      this.#reward(element);
    }
  }

  /** @param {Element} element @param {string} [eventId] */
  #reward(element, eventId) {
    /** @param {string} name */
    const given = (name) => read(element, name) || undefined;
    const details = {
      metric: given("metric"),
      currency: given("currency"),
      armId: given("arm-id"),
      eventId: given("event-id") ?? eventId,
    };
    const value = element.hasAttribute("data-linbai-value") ? Number(given("value")) : 1;
    this.#client.reward(this.#target(element), value, details).catch(this.#onError);
  }
}

/** @param {string} selector @param {ParentNode} [within] */
function all(selector, within = document) {
  return [...within.querySelectorAll(selector)];
}

/** @param {Element} element @param {string} name */
function read(element, name) {
  return element.getAttribute(name ? `data-linbai-${name}` : "data-linbai")?.trim() ?? "";
}

/** Whether the parser has passed its end tag. @param {Node | null} node @returns {boolean} */
function isParsed(node) {
  return (
    document.readyState !== "loading" ||
    (!!node && (!!node.nextSibling || isParsed(node.parentNode)))
  );
}

/** Whether the page's own rule against flicker ran out, on screen. @param {Element} root */
function wasRevealed(root) {
  const { animationName, visibility } = getComputedStyle(root);
  const { top, bottom } = root.getBoundingClientRect();
  return (
    animationName === "linbai-wait" && visibility === "visible" && bottom > 0 && top < innerHeight
  );
}

/** A payload only ever becomes text, or a link's or an image's web address. @param {Element} element @param {Arm} arm */
function fill(element, arm) {
  const [text, alt, href, src] = ["text", "alt", "href", "src"].map((name) => {
    const value = read(element, name)
      .split(".")
      .reduce((part, key) => part?.[key], /** @type {any} */ (arm));
    return ["string", "number"].includes(typeof value) ? String(value) : undefined;
  });
  if (text !== undefined && !element.matches("script, style")) element.textContent = text;
  if (alt !== undefined) element.setAttribute("alt", alt);
  if (href && element.matches("a") && isWebAddress(href)) element.setAttribute("href", href);
  if (src && element.matches("img") && isWebAddress(src)) {
    element.removeAttribute("srcset");
    element.setAttribute("src", src);
  }
}

/** @param {string} address */
function isWebAddress(address) {
  return /^https?:$/.test(Object.assign(document.createElement("a"), { href: address }).protocol);
}

function startFromTag() {
  const tag = document.querySelector("script[data-linbai-key]");
  if (!tag) return undefined;
  const client = new LinBAI({
    url: read(tag, "url") || new URL(".", import.meta.url).href,
    key: read(tag, "key"),
    timeout: read(tag, "timeout") ? Number(read(tag, "timeout")) : undefined,
    context: JSON.parse(read(tag, "context") || "{}"),
    userId: read(tag, "user-id") || undefined,
    consent: read(tag, "consent") !== "false",
    countViews: tag.hasAttribute("data-linbai-count-views"),
  });
  Object.assign(window, { linbai: client });
  return client.watch();
}

/** The client that a `<script data-linbai-key>` tag started. It is also `window.linbai`. */
export const linbai = IN_PAGE ? startFromTag() : undefined;
