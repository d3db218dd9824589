export class LinBAIError extends Error {
    /** @param {string} message @param {number} [status] The HTTP status, or 0 with no answer. */
    constructor(message: string, status?: number);
    status: number;
}
/** One for each page, or for each server process. */
export class LinBAI {
    /** @param {Settings} settings */
    constructor(settings: Settings);
    /** The id that this browser keeps, for your server to alias. Null without consent or storage. */
    get anonymousId(): string | null;
    /** Gives consent, or takes it back and erases all that was stored. @param {boolean} given */
    consent(given: boolean): void;
    /** Obeys the page's `data-linbai` attributes, now and as elements are added. */
    watch(): this;
    /**
     * The arm to show. After an error or the timeout, it is the fallback, uncounted.
     * @overload
     * @param {string} experiment
     * @param {Question & {fallback: Fallback}} question
     * @returns {Promise<Suggestion>}
     */
    suggest(experiment: string, question: Question & {
        fallback: Fallback;
    }): Promise<Suggestion>;
    /**
     * The arm to show, or null after an error or the timeout.
     * @overload
     * @param {string} experiment
     * @param {Question} [question]
     * @returns {Promise<Suggestion | null>}
     */
    suggest(experiment: string, question?: Question | undefined): Promise<Suggestion | null>;
    /**
     * Distinct arms in the order to show. After an error or the timeout, the fallback or none.
     * @param {string} experiment
     * @param {number} count
     * @param {Question & {fallback?: Fallback[]}} [question]
     * @returns {Promise<Suggestion[]>}
     */
    slate(experiment: string, count: number, question?: Question & {
        fallback?: Fallback[];
    }): Promise<Suggestion[]>;
    /**
     * The visitor's arm if they have one, else the default arm. It enters nobody.
     * @param {string} experiment
     * @param {Question} [question]
     * @returns {Promise<Suggestion | null>}
     */
    peek(experiment: string, question?: Question): Promise<Suggestion | null>;
    /**
     * The counted suggestion that this browser last showed, on any page. A slate needs `armId`.
     * @param {string} experiment
     * @param {string} [armId]
     * @returns {string | null}
     */
    suggestionId(experiment: string, armId?: string): string | null;
    /**
     * Reports what a suggestion earned. It rejects if the reward is refused, or can be neither
     * sent nor `queued` for a later page.
     * @param {{id: string | null} | string | null} target A suggestion, its id, or a slug.
     * @param {number} [value]
     * @param {RewardDetails} [details]
     * @returns {Promise<RewardResult>}
     */
    reward(target: {
        id: string | null;
    } | string | null, value?: number, details?: RewardDetails): Promise<RewardResult>;
    #private;
}
/** The client that a `<script data-linbai-key>` tag started. It is also `window.linbai`. */
export const linbai: LinBAI | undefined;
export type Settings = {
    /**
     * The LinBAI server.
     */
    url: string;
    /**
     * A public key; on a server, a site key.
     */
    key: string;
    /**
     * Milliseconds to wait for an arm: 1,000 by default.
     */
    timeout?: number | undefined;
    /**
     * About the visitor. It picks their segment.
     */
    context?: Record<string, unknown> | undefined;
    /**
     * In a browser, your own id for the visitor.
     */
    userId?: string | undefined;
    /**
     * With false, no id is sent and no storage is touched.
     */
    consent?: boolean | undefined;
    /**
     * Count a visitor who has no id, anew on each page.
     */
    countViews?: boolean | undefined;
    /**
     * On a server, one of the public key's origins.
     */
    origin?: string | undefined;
    /**
     * Hears why there was no arm. By default, the console.
     */
    onError?: ((error: Error) => void) | undefined;
};
export type Question = {
    userId?: string | undefined;
    context?: Record<string, unknown> | undefined;
    /**
     * Arms that this visitor may not be shown.
     */
    excludeArmIds?: string[] | undefined;
    /**
     * Previews that arm, uncounted.
     */
    forceArmId?: string | undefined;
    /**
     * Ask again, though this page has its answer.
     */
    fresh?: boolean | undefined;
};
export type RewardDetails = {
    metric?: string | undefined;
    currency?: string | undefined;
    /**
     * A repeat counts once.
     */
    eventId?: string | undefined;
    /**
     * Which arm of a slate.
     */
    armId?: string | undefined;
    /**
     * With a site key.
     */
    orderId?: string | undefined;
    /**
     * With a site key and a slug: whose suggestion it is.
     */
    userId?: string | undefined;
};
export type Suggestion = {
    /**
     * Null unless it is counted.
     */
    id: string | null;
    arm: Arm;
    counted: boolean;
    /**
     * Null for a fallback, as is the status.
     */
    experiment_id: string | null;
    experiment_status: "draft" | "running" | "paused" | "closed" | null;
    segment: string | null;
    expires_at: string | null;
};
export type Arm = {
    id: string;
    name: string;
    payload: any;
};
export type Fallback = string | {
    id: string;
    name?: string;
    payload?: unknown;
};
export type RewardResult = {
    status: "accepted" | "duplicate" | "late" | "mismatch" | "ignored" | "queued";
};
