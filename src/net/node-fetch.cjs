// @ts-check
// Sends `fetch` through sbx's proxy in versions of Node that ignore NODE_USE_ENV_PROXY.
"use strict";

/** @typedef {import("node:net").Socket} Socket */
/** @typedef {{ hostname: string, port: string, protocol: string }} Target */
/** @typedef {(error: Error | null, socket?: Socket) => void} Done */

const DISPATCHER = Symbol.for("undici.globalDispatcher.1");
const proxy = process.env.HTTP_PROXY ?? "";
const direct = (process.env.NO_PROXY ?? "").split(",");

/**
 * @param {string} host
 * @param {number} port
 * @returns {Promise<Socket>}
 */
function open(host, port) {
  return new Promise((resolve, reject) => {
    if (direct.includes(host)) {
      const socket = require("node:net").connect(port, host, () => resolve(socket));
      socket.once("error", reject);
      return;
    }
    const path = host.includes(":") ? `[${host}]:${port}` : `${host}:${port}`;
    const request = require("node:http").request(proxy, { method: "CONNECT", path, agent: false });
    request.once("error", reject);
    request.once("connect", (response, socket) => {
      if (response.statusCode === 200) return resolve(socket);
      socket.destroy();
      reject(new Error(`sbx: ${response.statusCode} ${response.statusMessage}`));
    });
    request.end();
  });
}

/**
 * @param {Target} target
 * @returns {Promise<Socket>}
 */
async function connect({ hostname: host, port, protocol }) {
  if (protocol !== "https:") return open(host, Number(port || 80));
  const socket = await open(host, Number(port || 443));
  const servername = require("node:net").isIP(host) ? undefined : host;
  const secured = require("node:tls").connect({ socket, host, servername });
  await require("node:events").once(secured, "secureConnect");
  return secured;
}

/** @returns {void} */
function useProxy() {
  // Node loads its HTTP client, and makes the dispatcher, on first use.
  new Headers();
  const Agent = Reflect.get(globalThis, DISPATCHER)?.constructor;
  if (Agent?.name !== "Agent") return;
  /** @type {(target: Target, done: Done) => void} */
  const connector = (target, done) => {
    connect(target).then((socket) => done(null, socket), done);
  };
  Reflect.set(globalThis, DISPATCHER, new Agent({ connect: connector }));
}

if (proxy && typeof fetch === "function") {
  const original = fetch;
  let ready = false;
  globalThis.fetch = function fetch(input, init) {
    if (!ready) useProxy();
    ready = true;
    return original(input, init);
  };
}
