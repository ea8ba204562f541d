"use strict";(self.rspackChunktuneviz_lab=self.rspackChunktuneviz_lab||[]).push([[1],{20(r,e,t){var o=t(21),a=t.n(o),n=t(22),s=(t.n(n))()(a());s.push([r.id,`.tvlab-sidebar {
  min-width: var(--jp-sidebar-min-width);
  overflow-y: auto;
  background: var(--jp-layout-color1);
  color: var(--jp-ui-font-color1);
  font-size: var(--jp-ui-font-size1);

  & header,
  & .tvlab-line {
    display: flex;
    align-items: baseline;
    justify-content: space-between;
    gap: 8px;
  }

  & header,
  & li {
    padding: 10px 12px;
    border-bottom: var(--jp-border-width) solid var(--jp-border-color2);
  }

  & h2,
  & h3,
  & ul {
    margin: 0;
    padding: 0;
    font-size: inherit;
    list-style: none;
  }

  & h3,
  & small {
    display: block;
    overflow: hidden;
    text-overflow: ellipsis;
    white-space: nowrap;
  }

  & small,
  & p {
    color: var(--jp-ui-font-color2);
  }

  & > p {
    margin: 12px;
  }

  & [role='alert'] {
    max-height: 12em;
    overflow-y: auto;
    overflow-wrap: anywhere;
    color: var(--jp-error-color1);
  }

  & li {
    --tvlab-status: var(--jp-ui-font-color2);
  }

  & [data-status='running'] {
    --tvlab-status: var(--jp-brand-color1);
  }

  & [data-status='finished'] {
    --tvlab-status: var(--jp-success-color1);
  }

  & [data-status='failed'] {
    --tvlab-status: var(--jp-error-color1);
  }

  & .tvlab-phase {
    color: var(--tvlab-status);
    text-align: end;
  }

  & progress {
    display: block;
    width: 100%;
    height: 4px;
    margin: 6px 0;
    border: none;
    background: var(--jp-layout-color2);
  }

  & progress::-webkit-progress-bar {
    background: none;
  }

  & progress::-webkit-progress-value {
    background: var(--tvlab-status);
  }

  & progress::-moz-progress-bar {
    background: var(--tvlab-status);
  }

  & .tvlab-buttons {
    display: flex;
    gap: 6px;
    margin-top: 8px;
  }

  & button {
    padding: 3px 10px;
    border: var(--jp-border-width) solid var(--jp-border-color1);
    border-radius: var(--jp-border-radius);
    background: none;
    color: inherit;
    font: inherit;
    cursor: pointer;
  }

  & button:hover {
    background: var(--jp-layout-color2);
  }

  & button:disabled {
    opacity: 0.5;
    cursor: progress;
  }
}
`,""]),t.d(e,{},{A:s})},22(r){r.exports=function(r){var e=[];return e.toString=function(){return this.map(function(e){var t="",o=void 0!==e[5];return e[4]&&(t+="@supports (".concat(e[4],") {")),e[2]&&(t+="@media ".concat(e[2]," {")),o&&(t+="@layer".concat(e[5].length>0?" ".concat(e[5]):""," {")),t+=r(e),o&&(t+="}"),e[2]&&(t+="}"),e[4]&&(t+="}"),t}).join("")},e.i=function(r,t,o,a,n){"string"==typeof r&&(r=[[null,r,void 0]]);var s={};if(o)for(var i=0;i<this.length;i++){var c=this[i][0];null!=c&&(s[c]=!0)}for(var l=0;l<r.length;l++){var u=[].concat(r[l]);o&&s[u[0]]||(void 0!==n&&(void 0===u[5]||(u[1]="@layer".concat(u[5].length>0?" ".concat(u[5]):""," {").concat(u[1],"}")),u[5]=n),t&&(u[2]&&(u[1]="@media ".concat(u[2]," {").concat(u[1],"}")),u[2]=t),a&&(u[4]?(u[1]="@supports (".concat(u[4],") {").concat(u[1],"}"),u[4]=a):u[4]="".concat(a)),e.push(u))}},e}},21(r){r.exports=function(r){return r[1]}},14(r){var e=[];function t(r){for(var t=-1,o=0;o<e.length;o++)if(e[o].identifier===r){t=o;break}return t}function o(r,o){for(var a={},n=[],s=0;s<r.length;s++){var i=r[s],c=o.base?i[0]+o.base:i[0],l=a[c]||0,u="".concat(c," ").concat(l);a[c]=l+1;var p=t(u),d={css:i[1],media:i[2],sourceMap:i[3],supports:i[4],layer:i[5]};if(-1!==p)e[p].references++,e[p].updater(d);else{var v=function(r,e){var t=e.domAPI(e);return t.update(r),function(e){e?(e.css!==r.css||e.media!==r.media||e.sourceMap!==r.sourceMap||e.supports!==r.supports||e.layer!==r.layer)&&t.update(r=e):t.remove()}}(d,o);o.byIndex=s,e.splice(s,0,{identifier:u,updater:v,references:1})}n.push(u)}return n}r.exports=function(r,a){var n=o(r=r||[],a=a||{});return function(r){r=r||[];for(var s=0;s<n.length;s++){var i=t(n[s]);e[i].references--}for(var c=o(r,a),l=0;l<n.length;l++){var u=t(n[l]);0===e[u].references&&(e[u].updater(),e.splice(u,1))}n=c}}},16(r){var e={};r.exports=function(r,t){var o=function(r){if(void 0===e[r]){var t=document.querySelector(r);if(window.HTMLIFrameElement&&t instanceof window.HTMLIFrameElement)try{t=t.contentDocument.head}catch(r){t=null}e[r]=t}return e[r]}(r);if(!o)throw Error("Couldn't find a style target. This probably means that the value for the 'insert' parameter is invalid.");o.appendChild(t)}},18(r){r.exports=function(r){var e=document.createElement("style");return r.setAttributes(e,r.attributes),r.insert(e,r.options),e}},17(r,e,t){r.exports=function(r){var e=t.nc;e&&r.setAttribute("nonce",e)}},15(r){r.exports=function(r){if("u"<typeof document)return{update:function(){},remove:function(){}};var e=r.insertStyleElement(r);return{update:function(t){var o,a,n;o="",t.supports&&(o+="@supports (".concat(t.supports,") {")),t.media&&(o+="@media ".concat(t.media," {")),(a=void 0!==t.layer)&&(o+="@layer".concat(t.layer.length>0?" ".concat(t.layer):""," {")),o+=t.css,a&&(o+="}"),t.media&&(o+="}"),t.supports&&(o+="}"),(n=t.sourceMap)&&"u">typeof btoa&&(o+="\n/*# sourceMappingURL=data:application/json;base64,".concat(btoa(unescape(encodeURIComponent(JSON.stringify(n))))," */")),r.styleTagTransform(o,e,r.options)},remove:function(){var r;null===(r=e).parentNode||r.parentNode.removeChild(r)}}}},19(r){r.exports=function(r,e){if(e.styleSheet)e.styleSheet.cssText=r;else{for(;e.firstChild;)e.removeChild(e.firstChild);e.appendChild(document.createTextNode(r))}}},13(r,e,t){var o=t(14),a=t.n(o),n=t(15),s=t.n(n),i=t(16),c=t.n(i),l=t(17),u=t.n(l),p=t(18),d=t.n(p),v=t(19),f=t.n(v),b=t(20),h={};h.styleTagTransform=f(),h.setAttributes=u(),h.insert=c().bind(null,"head"),h.domAPI=s(),h.insertStyleElement=d(),a()(b.A,h),b.A&&b.A.locals&&b.A.locals}}]);