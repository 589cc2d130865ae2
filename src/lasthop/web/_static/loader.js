// Served as /notice.js. It works as a module and as a classic script, whose imports cannot be relative.
import(document.currentScript ? new URL("static/notice/element.js", document.currentScript.src).href : "./static/notice/element.js");
